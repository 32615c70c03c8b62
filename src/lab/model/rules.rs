//! Which rows are valid: constraints as predicates, and a SAT solver for rows that are only partly known.

use batsat::{BasicSolver, Lit, SolverInterface, lbool};
use itertools::Itertools;

/// The position of a setting among its option's.
pub(crate) type Level = u16;
/// An option, and one of its settings.
pub(crate) type Cell = (usize, Level);

#[derive(Debug, Clone)]
pub(super) enum Predicate {
    /// The option has one of the settings that are marked.
    Among(usize, Vec<bool>),
    Not(Box<Predicate>),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
}

impl Predicate {
    pub(super) fn negated(self) -> Predicate {
        Predicate::Not(Box::new(self))
    }

    pub(super) fn holds(&self, row: &[Level]) -> bool {
        match self {
            Predicate::Among(option, marked) => marked[usize::from(row[*option])],
            Predicate::Not(inner) => !inner.holds(row),
            Predicate::All(parts) => parts.iter().all(|part| part.holds(row)),
            Predicate::Any(parts) => parts.iter().any(|part| part.holds(row)),
        }
    }

    fn options(&self) -> Vec<usize> {
        match self {
            Predicate::Among(option, _) => vec![*option],
            Predicate::Not(inner) => inner.options(),
            Predicate::All(parts) | Predicate::Any(parts) => {
                parts.iter().flat_map(Predicate::options).unique().collect()
            }
        }
    }
}

pub(crate) struct Rules {
    /// How many settings each option has.
    pub(super) sizes: Vec<usize>,
    predicates: Vec<Predicate>,
    /// For each option, the predicates that speak of it.
    touching: Vec<Vec<usize>>,
}

impl Rules {
    pub(super) fn new(sizes: Vec<usize>, predicates: Vec<Predicate>) -> Rules {
        let mut touching = vec![Vec::new(); sizes.len()];
        for (index, predicate) in predicates.iter().enumerate() {
            predicate.options().into_iter().for_each(|option| touching[option].push(index));
        }
        Rules { sizes, predicates, touching }
    }

    pub(super) fn is_free(&self, option: usize) -> bool {
        self.touching[option].is_empty()
    }

    /// Whether a row that was valid still is, now that `option` has changed.
    pub(super) fn allow(&self, row: &[Level], option: usize) -> bool {
        self.touching[option].iter().all(|&predicate| self.predicates[predicate].holds(row))
    }

    /// Whether a valid row would stay so with these cells. It is left as it was.
    pub(super) fn allow_all(&self, row: &mut [Level], cells: &[Cell]) -> bool {
        let old =
            cells.iter().map(|&(option, level)| (option, std::mem::replace(&mut row[option], level))).collect_vec();
        let is_allowed = cells.iter().all(|cell| self.allow(row, cell.0));
        old.into_iter().for_each(|(option, level)| row[option] = level);
        is_allowed
    }

    pub(super) fn solver(&self) -> Solver<'_> {
        let mut solver = Solver::new(self);
        for predicate in &self.predicates {
            let holds = solver.encode(predicate);
            solver.sat.add_clause_reuse(&mut vec![holds]);
        }
        solver
    }

    /// Some predicates that no row can meet, none of which can be left out. Absent where there is a valid row.
    pub(super) fn contradiction(&self) -> Option<Vec<usize>> {
        let mut solver = Solver::new(self);
        let switches = self.predicates.iter().map(|predicate| solver.encode(predicate)).collect_vec();
        let mut conflicts =
            |predicates: &[usize]| !solver.solve(&predicates.iter().map(|&at| switches[at]).collect_vec());
        let mut kept = Some((0..switches.len()).collect_vec()).filter(|all| conflicts(all))?;
        for at in (0..kept.len()).rev() {
            let predicate = kept.remove(at);
            if !conflicts(&kept) {
                kept.insert(at, predicate);
            }
        }
        Some(kept)
    }
}

pub(super) struct Solver<'a> {
    rules: &'a Rules,
    sat: BasicSolver,
    /// By option and setting. Empty for an option that is free.
    literals: Vec<Vec<Lit>>,
}

impl<'a> Solver<'a> {
    fn new(rules: &'a Rules) -> Solver<'a> {
        let mut sat = BasicSolver::default();
        let exactly_one = |option: usize| {
            let count = if rules.is_free(option) { 0 } else { rules.sizes[option] };
            let literals = (0..count).map(|_| Lit::new(sat.new_var_default(), true)).collect_vec();
            let at_most_one = literals.iter().array_combinations().map(|[&a, &b]| vec![!a, !b]);
            for mut clause in at_most_one.chain((count > 0).then(|| literals.clone())) {
                sat.add_clause_reuse(&mut clause);
            }
            literals
        };
        let literals = (0..rules.sizes.len()).map(exactly_one).collect();
        Solver { rules, sat, literals }
    }

    /// A literal that is true exactly where the predicate holds.
    fn encode(&mut self, predicate: &Predicate) -> Lit {
        let (any, sign) = match predicate {
            Predicate::Not(inner) => return !self.encode(inner),
            Predicate::Among(option, marked) => {
                (marked.iter().positions(|&mark| mark).map(|level| self.literals[*option][level]).collect_vec(), true)
            }
            Predicate::Any(parts) => (parts.iter().map(|part| self.encode(part)).collect(), true),
            Predicate::All(parts) => (parts.iter().map(|part| !self.encode(part)).collect(), false),
        };
        let gate = Lit::new(self.sat.new_var_default(), true);
        for mut clause in any.iter().map(|&part| vec![!part, gate]).chain([[&any[..], &[!gate]].concat()]) {
            self.sat.add_clause_reuse(&mut clause);
        }
        if sign { gate } else { !gate }
    }

    fn solve(&mut self, assumptions: &[Lit]) -> bool {
        self.sat.solve_limited(assumptions) == lbool::TRUE
    }

    fn assumptions(&self, cells: impl Iterator<Item = Cell>) -> Vec<Lit> {
        cells.filter_map(|(option, level)| self.literals[option].get(usize::from(level)).copied()).collect()
    }

    /// Whether some valid row holds these cells.
    pub(super) fn can_hold(&mut self, cells: &[Cell]) -> bool {
        self.solve(&self.assumptions(cells.iter().copied()))
    }

    /// A valid row that holds `cells`, and is otherwise close to `row`.
    pub(super) fn nearest(&mut self, row: &[Level], cells: &[Cell], rng: &mut fastrand::Rng) -> Option<Vec<Level>> {
        let mut row = row.to_vec();
        cells.iter().for_each(|&(option, level)| row[option] = level);
        if self.rules.predicates.iter().all(|predicate| predicate.holds(&row)) {
            return Some(row);
        }
        let needed = self.assumptions(cells.iter().copied());
        let mut wished = self.assumptions(row.iter().copied().enumerate());
        wished.retain(|literal| !needed.contains(literal));
        while !self.solve(&[&needed[..], &wished].concat()) {
            let blamed = wished.iter().positions(|wish| self.sat.unsat_core_contains_var(wish.var())).collect_vec();
            wished.remove(rng.choice(blamed)?);
        }
        for (level, literals) in row.iter_mut().zip(&self.literals) {
            let chosen = literals.iter().position(|&literal| self.sat.value_lit(literal) == lbool::TRUE);
            *level = chosen.map_or(*level, |chosen| chosen as Level);
        }
        Some(row)
    }
}
