//! The RETORCH* cost model: what a deployment is billed over the whole demand, and what that money goes to.

mod bill;
mod cycle;
mod discount;
mod lease;
mod ledger;
mod played;
mod pool;
mod profile;
mod reuse;
mod timeline;

pub(crate) use bill::{bill, standing_bill, standing_price};
pub(crate) use ledger::Bill;
pub use ledger::{CapacityBill, Charge, Cost, Utilization};
pub(crate) use pool::{choose_copies, commit};
pub(crate) use profile::{LAYERS, Profile, Step};
pub(crate) use reuse::{Overflow, started};
pub(crate) use timeline::{Stint, Timeline, User, apportion, standing_profiles};
