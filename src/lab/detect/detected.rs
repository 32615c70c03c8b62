//! What was found in a repository.

use schemars::JsonSchema;
use serde::Serialize;

use super::patterns::Middleware;

/// What a repository uses.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Detected {
    /// The folders that have a manifest. `.` is the root.
    pub applications: Vec<String>,
    /// What runs beside the applications.
    pub services: Vec<Service>,
    /// What runs within them, such as SQLite or an embedded server.
    pub embedded: Vec<Service>,
    /// Such as `@ReadWriteRatio(5)`.
    pub hints: Vec<Evidence>,
}

/// One piece of middleware.
#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Service {
    /// Such as `postgresql`.
    pub name: String,
    /// Such as `database`.
    pub kind: String,
    /// Those that use it.
    pub applications: Vec<String>,
    /// Empty unless only these profiles use it.
    pub profiles: Vec<String>,
    /// Services of its kind that take its place in other profiles.
    pub alternatives: Vec<String>,
    /// The layout that a hint calls for. Absent for a single server.
    pub system: Option<String>,
    /// In that layout.
    pub replicas: u32,
    /// What gave it away.
    pub evidence: Vec<Evidence>,
    #[serde(skip)]
    pub(super) middleware: Middleware,
}

/// A line of a file.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
pub struct Evidence {
    /// From the repository's root.
    pub file: String,
    /// Counts from 1.
    pub line: usize,
    /// The pattern that matched.
    pub found: String,
    /// The one that the file belongs to.
    pub application: String,
}
