//! What the compiler expects of a library without `std`.
//!
//! libc's memory functions use AVX, which would disturb the upper halves of a probed function's vector
//! arguments. These hidden ones take their place.

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: the instruction only raises SIGILL.
    unsafe { core::arch::asm!("ud2", options(noreturn)) }
}

core::arch::global_asm!(
    ".text",
    ".globl memcpy, memset, bcmp, memcmp, rust_eh_personality",
    ".hidden memcpy, memset, bcmp, memcmp, rust_eh_personality",
    "memcpy:",
    "    mov rax, rdi",
    "    mov rcx, rdx",
    "    rep movsb",
    "    ret",
    "memset:",
    "    mov r8, rdi",
    "    mov eax, esi",
    "    mov rcx, rdx",
    "    rep stosb",
    "    mov rax, r8",
    "    ret",
    "bcmp:",
    "memcmp:",
    "    xor eax, eax",
    "    mov rcx, rdx",
    "    repe cmpsb",
    "    seta al",
    "    sbb eax, 0",
    "    ret",
    "rust_eh_personality:",
    "    ud2",
);

#[link(name = "c")]
unsafe extern "C" {}
