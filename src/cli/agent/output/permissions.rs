//! Gives a new file the owner, group, mode and access list of the one that it replaces.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

const GROUP: u32 = 0o070;
const OTHERS: u32 = 0o007;
const OTHERS_READ: u32 = 0o004;

/// Copies the permissions of the file at `path` to `new`, as far as this user may. Nobody gains the
/// right to read, and if someone may have lost it, this returns a warning.
pub fn carry_over(path: &Path, new: &File) -> io::Result<Option<String>> {
    let Ok(old) = fs::metadata(path) else { return Ok(None) };
    // Only root may give a file away, but anyone may give it to a group of their own.
    let keeps_group = fchown(new, None, Some(old.gid())).is_ok();
    let keeps_owner = fchown(new, Some(old.uid()), None).is_ok();
    let mut mode = old.mode();
    if !keeps_group {
        // The file now has another group, which must get no more than everyone else had.
        mode = (mode & !GROUP) | ((mode & OTHERS) << 3);
    }
    #[cfg(target_os = "linux")]
    copy_access_list(path, new)?;
    new.set_permissions(Permissions::from_mode(mode))?;

    if mode & OTHERS_READ != 0 {
        return Ok(None);
    }
    let loss = if !keeps_group && old.mode() & GROUP != 0 {
        format!("group {} can no longer read it", old.gid())
    } else if !keeps_owner && old.uid() != 0 {
        format!("user {} can read it only as a member of its group", old.uid())
    } else {
        return Ok(None);
    };
    Ok(Some(format!(
        "{} cannot stay with {}:{}, so {loss}; run as its owner and in its group, or as root",
        path.display(),
        old.uid(),
        old.gid()
    )))
}

#[cfg(target_os = "linux")]
fn copy_access_list(path: &Path, new: &File) -> io::Result<()> {
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};
    const NAME: &str = "system.posix_acl_access";
    let mut list = vec![0; 64 << 10];
    match getxattr(path, NAME, &mut list[..]) {
        Ok(length) => fsetxattr(new, NAME, &list[..length], XattrFlags::empty())?,
        // The old file has no access list, but the new one may have inherited one from its folder.
        Err(_) => drop(fremovexattr(new, NAME)),
    }
    Ok(())
}
