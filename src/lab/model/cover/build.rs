//! Going through every combination: to build a first array, and to find what an array lacks.

use fastrand::Rng;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::group::Group;
use super::request::CoverRequest;
use super::table::{Table, Tuple, members};
use crate::lab::model::rules::{Cell, Level, Rules, Solver};

const MOST_WITNESSES: usize = 4;

struct Survey<'a> {
    rules: &'a Rules,
    solver: Solver<'a>,
    /// By the cells that constraints speak of.
    is_valid: FxHashMap<u128, bool>,
    table: Table,
    /// Some valid rows. One of them usually shows that a combination is valid, without the solver.
    witnesses: Vec<Vec<Level>>,
}

enum Event<'e> {
    /// The combinations of an option with those before it come next, at that strength.
    Option(usize, &'e [usize], usize),
    /// A valid combination that the table lacks.
    Missing(Tuple),
}

type Visit<'v> = &'v mut dyn FnMut(&mut Survey, Event);

impl<'a> Survey<'a> {
    fn new(rules: &'a Rules, rows: &[Vec<Level>]) -> Survey<'a> {
        Survey {
            rules,
            solver: rules.solver(),
            is_valid: FxHashMap::default(),
            witnesses: rows.iter().take(MOST_WITNESSES).cloned().collect(),
            table: Table::of(&rules.sizes, rows, rows.len()),
        }
    }

    /// Returns the most valid combinations of any one set of options: no array has fewer rows.
    fn sweep(&mut self, group: &Group, visit: Visit) -> usize {
        let options = group
            .options
            .iter()
            .copied()
            .sorted_by_key(|&option| std::cmp::Reverse(self.rules.sizes[option]))
            .collect_vec();
        let (mut most, mut masks) = (0, Vec::new());
        // Option by option, each with those before it.
        for (at, &newest) in options.iter().enumerate() {
            visit(self, Event::Option(newest, &options[..at], group.strength));
            for mut chosen in options[..at].iter().copied().combinations(group.strength - 1) {
                chosen.push(newest);
                masks.clear();
                masks.resize(self.table.words * chosen.len(), !0);
                most = most.max(self.descend(&chosen, &mut Vec::with_capacity(chosen.len()), &mut masks, visit));
            }
        }
        most
    }

    /// `masks` begins with rows that hold `cells`. It may lack those that were just added.
    fn descend(&mut self, options: &[usize], cells: &mut Vec<Cell>, masks: &mut [u64], visit: Visit) -> usize {
        let (mask, deeper) = masks.split_at_mut(masks.len() / options.len());
        let mut valid = 0;
        for cell in (0..self.rules.sizes[options[0]]).map(|level| (options[0], level as Level)) {
            let rows = self.table.rows(cell).iter().zip(&*mask).map(|(a, b)| a & b);
            if options.len() > 1 {
                deeper.iter_mut().zip(rows).for_each(|(word, rows)| *word = rows);
                cells.push(cell);
                valid += self.descend(&options[1..], cells, deeper, visit);
                cells.pop();
            } else if rows.fold(0, |any, rows| any | rows) != 0 {
                valid += 1;
            } else {
                let tuple = cells.iter().fold(Tuple::default().with(cell), |tuple, &cell| tuple.with(cell));
                let is_valid = self.is_valid(&tuple);
                valid += usize::from(is_valid);
                if is_valid && !self.table.holds(&tuple) {
                    visit(self, Event::Missing(tuple));
                }
            }
        }
        valid
    }

    fn is_valid(&mut self, tuple: &Tuple) -> bool {
        let bound = tuple.cells().filter(|cell| !self.rules.is_free(cell.0)).fold(Tuple::default(), Tuple::with);
        let cells = bound.cells().collect_vec();
        self.witnesses.iter_mut().any(|row| self.rules.allow_all(row, &cells))
            || *self.is_valid.entry(bound.key).or_insert_with(|| self.solver.can_hold(&cells))
    }
}

/// Visits each valid combination that no row holds.
pub(crate) fn missing(rules: &Rules, groups: &[Group], rows: &[Vec<Level>], mut visit: impl FnMut(Tuple)) {
    let mut survey = Survey::new(rules, rows);
    for group in groups {
        survey.sweep(group, &mut |_, event| {
            if let Event::Missing(tuple) = event {
                visit(tuple)
            }
        });
    }
}

/// Rows whose cells are settled only as combinations need them.
struct Draft {
    /// An open cell holds its option's number of settings.
    settled: Vec<Vec<Level>>,
    /// For each of those, a valid row that agrees with it.
    rows: Vec<Vec<Level>>,
    rng: Rng,
}

impl Draft {
    fn settle(&mut self, survey: &mut Survey, row: usize, cells: &[Cell]) -> bool {
        let (rules, settled) = (survey.rules, &mut self.settled[row]);
        if !rules.allow_all(&mut self.rows[row], cells) {
            let kept =
                settled.iter().copied().enumerate().filter(|&(option, level)| usize::from(level) < rules.sizes[option]);
            let all = kept.chain(cells.iter().copied()).collect_vec();
            let Some(valid) = survey.solver.nearest(&self.rows[row], &all, &mut self.rng) else { return false };
            self.rows[row] = valid;
        }
        for &(option, level) in cells {
            survey.table.toggle((option, std::mem::replace(&mut settled[option], level)), row);
            survey.table.toggle((option, level), row);
            self.rows[row][option] = level;
        }
        true
    }

    fn add_row(&mut self, survey: &mut Survey, cells: &[Cell]) {
        let sizes = &survey.rules.sizes;
        let random = sizes.iter().map(|&size| self.rng.usize(..size) as Level).collect_vec();
        self.rows.push(survey.solver.nearest(&random, cells, &mut self.rng).expect("the cells are valid"));
        let row = self.settled.len();
        survey.witnesses.extend((row < MOST_WITNESSES).then(|| self.rows[row].clone()));
        if row == survey.table.words * 64 {
            survey.table = Table::of(sizes, &self.settled, row + row / 8 + 1);
        }
        self.settled.push(sizes.iter().map(|&size| size as Level).collect());
        self.settled[row].iter().copied().enumerate().for_each(|cell| survey.table.toggle(cell, row));
        self.settle(survey, row, cells);
    }

    /// Gives each row the setting of `option` that covers most. Chance does about as well for a few settings, and faster.
    fn extend(&mut self, survey: &mut Survey, option: usize, earlier: &[usize], strength: usize) {
        const FEWEST_SETTINGS: usize = 4;
        let (sizes, size) = (&survey.rules.sizes, survey.rules.sizes[option]);
        let sets = earlier.iter().copied().combinations(strength - 1).take_while(|_| size >= FEWEST_SETTINGS);
        let mut lacking =
            sets.map(|set| (vec![1u8; set.iter().map(|&at| sizes[at]).product::<usize>() * size], set)).collect_vec();
        let mut order = (0..if lacking.is_empty() { 0 } else { self.rows.len() }).collect_vec();
        self.rng.shuffle(&mut order);
        for row in order {
            let known = |at: usize| Some(usize::from(self.settled[row][at])).filter(|&level| level < sizes[at]);
            let place = |set: &[usize]| set.iter().try_fold(0, |place, &at| Some(place * sizes[at] + known(at)?));
            let mut slots = lacking
                .iter_mut()
                .filter_map(|(lacks, set)| Some(&mut lacks[place(set)? * size..][..size]))
                .collect_vec();
            let mut gains = vec![0u32; size];
            slots
                .iter()
                .for_each(|lacks| gains.iter_mut().zip(&**lacks).for_each(|(gain, &lacks)| *gain += u32::from(lacks)));
            let (fixed, noise) = (known(option), gains.iter().map(|&gain| (gain, self.rng.u32(..))).collect_vec());
            let mut best = (0..size).filter(|&level| gains[level] > 0).k_largest_by_key(3, |&level| noise[level]);
            if let Some(level) =
                fixed.or_else(|| best.find(|&level| self.settle(survey, row, &[(option, level as Level)])))
            {
                slots.iter_mut().for_each(|lacks| lacks[level] = 0);
            }
        }
    }

    /// Into a row that has most of it already, or else a new one.
    fn place(&mut self, survey: &mut Survey, tuple: Tuple) {
        const MOST_TRIED: usize = 64;
        let (cells, table) = (tuple.cells().collect_vec(), &survey.table);
        let open = |cell: &Cell| table.rows((cell.0, survey.rules.sizes[cell.0] as Level));
        let fitting =
            |word: usize| cells.iter().fold(!0, |rows, cell| rows & (table.rows(*cell)[word] | open(cell)[word]));
        let differs = |row: usize| cells.iter().filter(|cell| self.settled[row][cell.0] != cell.1).count();
        let rows = (0..table.words).flat_map(|word| members(word, fitting(word)));
        let best = rows.map(|row| (differs(row), self.rng.u32(..), row)).k_smallest(MOST_TRIED).collect_vec();
        if !best.into_iter().any(|(.., row)| self.settle(survey, row, &cells)) {
            self.add_row(survey, &cells);
        }
    }
}

/// A covering array, and a bound on the rows of any.
pub(super) fn first_array(request: &CoverRequest) -> (Vec<Vec<Level>>, usize) {
    let mut survey = Survey::new(request.rules, &[]);
    let mut draft = Draft { settled: Vec::new(), rows: Vec::new(), rng: Rng::with_seed(request.seed) };
    request.seed_rows.iter().for_each(|cells| draft.add_row(&mut survey, cells));
    let bounds = request.groups.iter().map(|group| {
        survey.sweep(group, &mut |survey, event| match event {
            Event::Option(option, earlier, strength) => draft.extend(survey, option, earlier, strength),
            Event::Missing(tuple) => draft.place(survey, tuple),
        })
    });
    let fewest = bounds.max().unwrap_or(0).max(request.seed_rows.len());
    if draft.rows.is_empty() {
        draft.add_row(&mut survey, &[]);
    }
    (draft.rows, fewest.max(1))
}
