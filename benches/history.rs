//! A million recorded jobs: importing them, and playing them under a cap.

#[path = "../tests/all/repository.rs"]
#[expect(dead_code, reason = "the benchmark needs the listings, and not their right values")]
mod repository;

use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use divan::Bencher;
use divan::counter::ItemsCount;
use testimate::{Choice, Import, Overrides, Problem};

struct Recorded {
    folder: tempfile::TempDir,
    listed: usize,
    /// Without those that were skipped.
    played: usize,
}

static RECORDED: LazyLock<Recorded> = LazyLock::new(|| {
    let (folder, pushes) = (tempfile::TempDir::new().unwrap(), repository::pushes(1, 100, 400));
    let mut file = std::io::BufWriter::new(std::fs::File::create(folder.path().join("jobs.json")).unwrap());
    let (mut listed, mut played) = (0, 0);
    for page in repository::listings(&pushes, &repository::play(&pushes, 60, false)) {
        let jobs = page["jobs"].as_array().unwrap();
        listed += jobs.len();
        played += jobs.iter().filter(|job| job["conclusion"] != "skipped").count();
        writeln!(file, "{page}").unwrap();
    }
    Recorded { folder, listed, played }
});

fn main() {
    divan::main();
}

fn imported() -> PathBuf {
    let (folder, history_file) = (RECORDED.folder.path(), Some("runs.csv".to_owned()));
    let imported =
        testimate::import(&[folder.join("jobs.json")], &Import { history_file, ..Import::default() }).unwrap();
    std::fs::write(folder.join("runs.csv"), imported.history.unwrap()).unwrap();
    std::fs::write(folder.join("suite.toml"), imported.toml).unwrap();
    folder.join("suite.toml")
}

#[divan::bench(sample_count = 3)]
fn import(bencher: Bencher) {
    bencher.counter(ItemsCount::new(RECORDED.listed)).bench(imported);
}

/// On one core, and with the bill of what was played.
#[divan::bench(sample_count = 9, args = [60, 12])]
fn play(bencher: Bencher, cap: u32) {
    let overrides = Overrides { concurrency: vec![("github".to_owned(), cap)], ..Overrides::default() };
    let problem = Problem::load_with(imported(), &overrides).unwrap();
    bencher.counter(ItemsCount::new(RECORDED.played)).bench(|| testimate::cost(&problem, &Choice::default()).unwrap());
}
