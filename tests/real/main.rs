//! What the program generates, handed to the real programs that it is meant for. `make test-real` installs them.

mod jvm_shards;
mod models;
mod page;
mod pipelines;
mod programs;
mod project;
mod shards;
#[path = "../all/support.rs"]
#[expect(dead_code, reason = "it is shared with the other tests")]
mod support;

use programs::{attempt, shell, testimate};
