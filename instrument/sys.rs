//! Raw x86-64 Linux system calls, and C strings.

use core::arch::asm;

use crate::layout::FileStamp;

pub const READ: usize = 0;
pub const OPEN: usize = 2;
pub const CLOSE: usize = 3;
pub const MMAP: usize = 9;
pub const MUNMAP: usize = 11;
pub const PREAD: usize = 17;
pub const MADVISE: usize = 28;
pub const DUP2: usize = 33;
pub const GETPID: usize = 39;
pub const SOCKET: usize = 41;
pub const CONNECT: usize = 42;
pub const SENDTO: usize = 44;
pub const WAIT4: usize = 61;
pub const KILL: usize = 62;
pub const GETCWD: usize = 79;
pub const READLINK: usize = 89;
pub const GETRLIMIT: usize = 97;
pub const SETPGID: usize = 109;
pub const GETPPID: usize = 110;
pub const GETPGID: usize = 121;
pub const SIGALTSTACK: usize = 131;
pub const PRCTL: usize = 157;
pub const GETTID: usize = 186;
pub const EXIT_GROUP: usize = 231;
pub const NEWFSTATAT: usize = 262;

pub const EINTR: isize = -4;
pub const EFAULT: isize = -14;
pub const AT_FDCWD: usize = -100_isize as usize;

pub const O_WRONLY: usize = 1;
pub const O_RDWR: usize = 2;
pub const O_APPEND: usize = 0o2000;
pub const O_CLOEXEC: usize = 0o2000000;

pub const PROT_READ_WRITE: usize = 3;
pub const PROT_READ_EXEC: usize = 5;
pub const MAP_SHARED: usize = 1;
pub const MAP_PRIVATE: usize = 2;
pub const MAP_FIXED: usize = 0x10;
pub const MAP_ANONYMOUS: usize = 0x20;
pub const MAP_NORESERVE: usize = 0x4000;
pub const MAP_FIXED_NOREPLACE: usize = 0x10_0000;

/// Returns the kernel's result: an error is its negated number.
#[inline]
pub unsafe fn call<const N: usize>(number: usize, arguments: [usize; N]) -> isize {
    let argument = |index: usize| arguments.get(index).copied().unwrap_or(0);
    let result;
    // SAFETY: the caller vouches for the call; the kernel changes only these registers.
    unsafe {
        asm!(
            "syscall",
            inlateout("rax") number => result,
            in("rdi") argument(0), in("rsi") argument(1), in("rdx") argument(2),
            in("r10") argument(3), in("r8") argument(4), in("r9") argument(5),
            lateout("rcx") _, lateout("r11") _,
            options(nostack),
        );
    }
    result
}

/// A file descriptor that is closed before control returns to the program.
pub struct Fd(pub usize);

impl Fd {
    pub fn new(result: isize) -> Option<Self> {
        usize::try_from(result).ok().map(Self)
    }

    pub fn open(path: *const u8, flags: usize) -> Option<Self> {
        // SAFETY: the kernel only reads the path, and checks the pointer.
        Self::new(unsafe { call(OPEN, [path as usize, flags | O_CLOEXEC]) })
    }
}

impl Drop for Fd {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { call(CLOSE, [self.0]) };
    }
}

/// With `MAP_FIXED`, the caller vouches that what is there may be replaced.
pub unsafe fn map(at: usize, size: usize, access: usize, flags: usize, file: Option<(&Fd, usize)>) -> Option<usize> {
    let (fd, offset) = file.map_or((usize::MAX, 0), |(fd, offset)| (fd.0, offset));
    // SAFETY: as above.
    usize::try_from(unsafe { call(MMAP, [at, size, access, flags, fd, offset]) }).ok()
}

/// Repeats `step` on what is left of a buffer until all of it is done.
fn transfer(mut at: usize, size: usize, step: impl Fn(usize, usize) -> isize) -> Option<()> {
    let end = at + size;
    while at < end {
        match step(at, end - at) {
            EINTR => {}
            done @ 1.. => at += done as usize,
            _ => return None,
        }
    }
    Some(())
}

pub fn send<T: ?Sized>(socket: usize, value: &T) -> Option<()> {
    const MSG_NOSIGNAL: usize = 0x4000;
    // SAFETY: the kernel only reads the value.
    let step = |at, size| unsafe { call(SENDTO, [socket, at, size, MSG_NOSIGNAL]) };
    transfer(core::ptr::from_ref(value).cast::<u8>() as usize, size_of_val(value), step)
}

/// The caller vouches that `size` bytes at `into` may be written.
pub unsafe fn receive_bytes(socket: usize, into: *mut u8, size: usize) -> Option<()> {
    // SAFETY: as above.
    transfer(into as usize, size, |at, size| unsafe { call(READ, [socket, at, size]) })
}

/// The caller vouches that any bytes are a valid `T`.
pub unsafe fn receive<T>(socket: usize) -> Option<T> {
    let mut value = core::mem::MaybeUninit::<T>::uninit();
    // SAFETY: the value is filled before it is used.
    unsafe { receive_bytes(socket, value.as_mut_ptr().cast(), size_of::<T>()).map(|()| value.assume_init()) }
}

/// What is at a path, or `None` if the path is a bad pointer.
pub fn stamp(folder: usize, path: *const u8, flags: usize) -> Option<FileStamp> {
    let mut stat = [0_u64; 18];
    // SAFETY: the buffer has the size of `struct stat`, and the kernel checks the path.
    match unsafe { call(NEWFSTATAT, [folder, path as usize, stat.as_mut_ptr() as usize, flags]) } {
        0 => {
            let time = |at: usize| stat[at].wrapping_mul(1_000_000_000).wrapping_add(stat[at + 1]);
            let mode = stat[3] & 0xffff_ffff;
            Some(FileStamp { mode, size: stat[6], inode: stat[1], modified: time(11), changed: time(13) })
        }
        error => (error != EFAULT && !path.is_null()).then(FileStamp::default),
    }
}

/// A killed callgrove leaves no test running.
pub fn die_with_parent() {
    const PR_SET_PDEATHSIG: usize = 1;
    const SIGKILL: usize = 9;
    // SAFETY: the call takes no pointer.
    unsafe { call(PRCTL, [PR_SET_PDEATHSIG, SIGKILL]) };
}

/// The caller vouches that the string ends in a NUL, and outlives the result.
pub unsafe fn c_bytes<'a>(text: *const u8) -> &'a [u8] {
    let mut length = 0;
    // SAFETY: as above. The read is volatile so that it does not become a call to libc's `strlen`.
    unsafe {
        while text.add(length).read_volatile() != 0 {
            length += 1;
        }
        core::slice::from_raw_parts(text, length)
    }
}

/// The caller vouches that the array, unless null itself, ends in a null and outlives the result.
pub unsafe fn strings<'a>(array: *mut *mut u8) -> &'a [*mut u8] {
    if array.is_null() {
        return &[];
    }
    // SAFETY: as above.
    unsafe { core::slice::from_raw_parts(array, (0..).take_while(|&at| !(*array.add(at)).is_null()).count()) }
}
