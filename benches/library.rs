//! The library's main paths on the FullTeaching suite.

use divan::Bencher;
use testimate::{Choice, Filter, Kind, Millis, Options, Problem};

const DEADLINES: [i64; 5] = [360, 480, 660, 900, 1200];

fn main() {
    divan::main();
}

#[divan::bench]
fn load() -> Problem {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/problems/fullteaching.toml");
    Problem::load_with_catalogs(path, &["retorch-2023".to_owned()]).expect("the shipped problem is valid")
}

#[divan::bench]
fn cost(bencher: Bencher) {
    let problem = load();
    bencher.bench(|| testimate::cost(&problem, &Choice::default()));
}

fn bench_recommend(bencher: Bencher, seconds: i64, kinds: Vec<Kind>) {
    let (problem, filter) = (load(), Filter { kinds, ..Filter::default() });
    let options = Options { deadline: Some(Millis(seconds * 1000)), filter, ..Options::default() };
    bencher.bench(|| testimate::recommend(&problem, &options));
}

#[divan::bench(args = DEADLINES, sample_count = 10)]
fn recommend(bencher: Bencher, seconds: i64) {
    bench_recommend(bencher, seconds, Vec::new());
}

#[divan::bench(args = DEADLINES, sample_count = 10)]
fn recommend_a_vm(bencher: Bencher, seconds: i64) {
    bench_recommend(bencher, seconds, vec![Kind::Vm]);
}

#[divan::bench(sample_count = 1)]
fn frontier(bencher: Bencher) {
    let problem = load();
    bencher.bench(|| testimate::frontier(&problem, &Options::default()));
}
