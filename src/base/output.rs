//! Writing a file whole or not at all.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use crate::base::input::InputError;

/// Writes a file, and any folder that it needs. Readers see the old text or the new one, and never a part.
pub fn write_whole(path: &Path, data: impl AsRef<[u8]>) -> Result<(), InputError> {
    write_whole_with(path, |out| out.write_all(data.as_ref()).map_err(|error| unwritable(path, error)))
}

fn unwritable(path: &Path, error: std::io::Error) -> InputError {
    InputError::new(format!("cannot write {}: {error}", path.display()))
}

/// As [`write_whole`], for what is too large to hold in memory. If `write` fails, the file stays as it was.
pub fn write_whole_with<T>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<T, InputError>,
) -> Result<T, InputError> {
    let fail = |error| unwritable(path, error);
    let buffered = |file: &File| {
        let mut out = BufWriter::with_capacity(1 << 16, file);
        write(&mut out).and_then(|result| out.flush().map(|()| result).map_err(fail))
    };
    // Renaming over a device or a link would replace it.
    let existing = path.metadata().ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return buffered(&File::create(path).map_err(fail)?);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder).map_err(fail)?;
    let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path)).map_err(fail)?;
    existing.map_or(Ok(()), |existing| file.as_file().set_permissions(existing.permissions())).map_err(fail)?;
    let result = buffered(file.as_file())?;
    file.persist(path).map(|_| result).map_err(|error| fail(error.error))
}
