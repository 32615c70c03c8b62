//! Listing a folder of the user's.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::base::input::InputError;

/// Each file that is not hidden, from `root` and in full. Hidden ones, such as `.env`, often hold secrets.
pub(super) fn files_under(root: &Path) -> Result<Vec<(PathBuf, PathBuf)>, InputError> {
    let walk = ignore::WalkBuilder::new(root)
        .standard_filters(false)
        .hidden(true)
        .follow_links(true)
        .sort_by_file_name(Ord::cmp)
        .build();
    let entries: Vec<_> =
        walk.try_collect().map_err(|error| InputError::new(format!("cannot read {}: {error}", root.display())))?;
    let files = entries.into_iter().map(ignore::DirEntry::into_path).filter(|path| path.is_file());
    Ok(files.filter_map(|path| Some((path.strip_prefix(root).ok()?.to_owned(), path))).collect())
}
