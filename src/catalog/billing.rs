use crate::base::units::{Millis, Percent, Price};

/// One way to pay for an offer.
#[derive(Debug, Clone)]
pub(crate) struct Billing {
    pub(crate) name: String,
    pub(crate) period: Millis,
    pub(crate) minimum: Millis,
    /// Absent for pay-as-you-go.
    pub(crate) term: Option<Term>,
    /// For an hour.
    pub(crate) price: Price,
    pub(crate) included: Option<Allowance>,
    /// The share of the price that is paid in each successive, equal part of a month of use. Empty for no discount.
    pub(crate) sustained_use: Vec<f64>,
    /// Present for spot: the chance that an instance is taken away within an hour.
    pub(crate) interruption_rate: Option<Percent>,
}

/// What a pre-invoiced billing commits to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Term {
    pub(crate) length: Millis,
    pub(crate) pooling: Pooling,
}

/// What a commitment covers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pooling {
    /// That much capacity at any moment.
    Capacity,
    /// That many instance-hours in each clock hour.
    Hourly,
}

impl Pooling {
    pub(crate) fn key(self) -> &'static str {
        if self == Pooling::Hourly { "hourly" } else { "capacity" }
    }
}

/// Free time in each month, which all the offers that name it share.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Allowance {
    pub(crate) name: String,
    pub(crate) per_month: Millis,
    /// How much of the allowance one billed minute uses up, in minutes.
    pub(crate) factor: f64,
}

impl Allowance {
    /// The billed hours that it makes free in `span`, if all of it is used.
    pub(crate) fn free_hours(&self, span: Millis) -> f64 {
        self.per_month.hours() / self.factor * span.over(Millis::MONTH)
    }
}

impl Billing {
    pub(super) fn unpriced() -> Billing {
        Billing {
            name: "unpriced".to_owned(),
            period: Millis::SECOND,
            minimum: Millis::ZERO,
            term: None,
            price: Price::default(),
            included: None,
            sustained_use: Vec::new(),
            interruption_rate: None,
        }
    }

    /// See [`Allowance::free_hours`]. None without an allowance.
    pub(crate) fn free_hours(&self, span: Millis) -> f64 {
        self.included.as_ref().map_or(0.0, |allowance| allowance.free_hours(span))
    }

    pub(crate) fn is_spot(&self) -> bool {
        self.interruption_rate.is_some()
    }

    /// Whether this is plain pay-as-you-go, which a pool may cover.
    pub(crate) fn is_metered(&self) -> bool {
        self.term.is_none() && !self.is_spot()
    }

    pub(crate) fn is_hourly_pool(&self) -> bool {
        self.term.is_some_and(|term| term.pooling == Pooling::Hourly)
    }

    /// The mean number of interruptions in an hour.
    pub(crate) fn interruptions(&self) -> f64 {
        self.interruption_rate.map_or(0.0, |rate| -(-rate.0).ln_1p())
    }

    /// The expected time over `length`, for an instance that begins again after each interruption.
    pub(crate) fn with_reruns(&self, length: Millis) -> f64 {
        let expected = (self.interruptions() * length.hours()).min(30.0);
        if expected > 0.0 { expected.exp_m1() / expected } else { 1.0 }
    }

    /// The time charged for one lease: its length rounded up to the period, and at least the minimum.
    pub(crate) fn billed(&self, length: Millis) -> Millis {
        length.round_up(self.period).max(self.minimum)
    }

    /// The time charged for something that is held throughout `horizon`. Terms are paid whole.
    pub(crate) fn billed_throughout(&self, horizon: Millis) -> Millis {
        self.term.map_or_else(|| self.billed(horizon), |term| horizon.round_up(term.length))
    }

    /// The share of the list price that is paid for an instance in use for `share` of a month, times that share.
    pub(crate) fn sustained(&self, share: f64) -> f64 {
        if self.sustained_use.is_empty() {
            return share;
        }
        let part = 1.0 / self.sustained_use.len() as f64;
        self.sustained_use
            .iter()
            .enumerate()
            .map(|(step, rate)| rate * (share - step as f64 * part).clamp(0.0, part))
            .sum()
    }
}
