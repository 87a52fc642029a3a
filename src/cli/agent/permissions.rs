//! Gives a new file the readers of the one that it replaces.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

const GROUP: u32 = 0o070;
const OTHERS: u32 = 0o007;
const OTHERS_READ: u32 = 0o004;

/// Gives a warning if someone may have lost the right to read. Nobody gains it.
pub fn carry_over(path: &Path, new: &File) -> io::Result<Option<String>> {
    let Ok(old) = fs::metadata(path) else { return Ok(None) };
    // Only root may give a file away, but anyone may give it to a group of their own.
    let keeps_group = fchown(new, None, Some(old.gid())).is_ok();
    let keeps_owner = fchown(new, Some(old.uid()), None).is_ok();
    let mut mode = old.mode();
    if !keeps_group {
        mode = mode & !GROUP | (mode & OTHERS) << 3;
    }
    #[cfg(target_os = "linux")]
    copy_access_list(path, new)?;
    new.set_permissions(Permissions::from_mode(mode))?;

    let loser = match (keeps_group, keeps_owner) {
        _ if mode & OTHERS_READ != 0 => return Ok(None),
        (false, _) if old.mode() & GROUP != 0 => {
            format!("group {} can no longer read it", old.gid())
        }
        (_, false) if old.uid() != 0 => {
            format!("user {} can read it only as a member of its group", old.uid())
        }
        _ => return Ok(None),
    };
    Ok(Some(format!(
        "{} cannot stay with {}:{}, so {loser}; run as its owner and in its group, or as root",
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
        // The new file may have got one from its folder.
        Err(_) => drop(fremovexattr(new, NAME)),
    }
    Ok(())
}
