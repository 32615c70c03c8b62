//! What the MILPs add: `cargo bench --bench ablation -- FILES...` solves each file with and without them.

use testimate::{InputError, Options, Problem, Sharing, Solvers, recommend, share};

/// The best overall cost and the bound, at the default effort.
fn solve(path: &str, solvers: Solvers) -> Result<(Option<f64>, Option<f64>), InputError> {
    let options = Options { solvers, ..Options::default() };
    if let Ok(sharing) = Sharing::load(path) {
        let result = share(&sharing, None, &options)?;
        return Ok((result.recommendations.first().map(|best| best.cost.overall), result.lower_bound));
    }
    let result = recommend(&Problem::load(path)?, &options)?;
    Ok((result.recommendations.first().map(|best| best.cost.overall), result.lower_bound))
}

fn main() -> Result<(), InputError> {
    for path in std::env::args().skip(1).filter(|argument| argument.ends_with(".toml")) {
        let (with, without) = (solve(&path, Solvers::All)?, solve(&path, Solvers::WithoutMilp)?);
        println!("{path}: cost and bound {with:.2?} with the MILPs, {without:.2?} without");
    }
    Ok(())
}
