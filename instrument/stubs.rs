//! The x86-64 entry points that trampolines call. Each leaves every register as it found it.
//!
//! At a function's entry and exits the flags and the red zone are dead, so the first two keep registers
//! below the stack pointer. No register is assumed dead: gcc lets a caller rely on what its callee spares.

use core::arch::global_asm;
use core::mem::offset_of;

use crate::layout::{CACHE_ENTRIES, CACHE_START, Link, Stubs, hook};

/// What `callgrove_hook` saved, and what its caller pushed. Changes are put back.
#[repr(C)]
pub struct Registers {
    pub rax: usize,
    rcx: usize,
    pub rdx: usize,
    pub rsi: usize,
    pub rdi: usize,
    pub r8: usize,
    r9: usize,
    pub r10: usize,
    r11: usize,
    rbp: usize,
    flags: usize,
    /// In the trampoline, so it tells the module.
    pub return_address: usize,
    pub hook: usize,
    pub argument: usize,
}

global_asm!(
    ".globl callgrove_enter, callgrove_exit, callgrove_hook",
    ".hidden callgrove_enter, callgrove_exit, callgrove_hook",
    ".pushsection .text.callgrove, \"ax\", @progbits",
    // rax holds the frame's key, and the trampoline left the real rax just below the stack pointer.
    ".balign 64",
    "callgrove_enter:",
    "    mov [rsp - 16], rcx",
    "    mov [rsp - 24], rdx",
    "    mov [rsp - 32], rsi",
    "    mov [rsp - 40], rdi",
    "    mov rsi, [rip + callgrove_thread@GOTTPOFF]",
    "    mov rcx, fs:[rsi]",
    "    cmp rcx, fs:[rsi + 8]",
    "    jae 3f",
    "    cmp rsp, [rcx]",
    "    jae 3f",
    "    xor rax, [rcx + 8]",
    "    mov rdi, [rip + {area}]",
    "    mov edx, eax",
    "    and edx, {cache_mask}",
    "    mov edx, [rdi + rdx * 4 + {cache}]",
    "    cmp rax, [rdi + rdx]",
    "    jne 6f",
    "7:  mov edx, [rdi + rdx + {node}]",
    "    add rcx, 16",
    "    mov [rcx], rsp",
    "    mov [rcx + 8], rdx",
    "    mov fs:[rsi], rcx",
    "    mov [rcx], rsp",
    "    mov [rcx + 8], rdx",
    "1:  mov rax, [rsp - 8]",
    "    mov rcx, [rsp - 16]",
    "    mov rdx, [rsp - 24]",
    "    mov rsi, [rsp - 32]",
    "    mov rdi, [rsp - 40]",
    "    ret",
    // A link may also be in the entry next to its own.
    "6:  mov edx, eax",
    "    and edx, {cache_mask}",
    "    xor edx, 1",
    "    mov edx, [rdi + rdx * 4 + {cache}]",
    "    cmp rax, [rdi + rdx]",
    "    je 7b",
    "    xor rax, [rcx + 8]",
    "3:  mov rcx, rsp",
    "    sub rsp, 40",
    "    push rcx",
    "    push {enter}",
    "    call callgrove_hook",
    "    add rsp, 56",
    "    jmp 1b",
    //
    ".balign 64",
    "callgrove_exit:",
    "    mov [rsp - 8], rcx",
    "    mov [rsp - 16], rsi",
    "    mov rsi, [rip + callgrove_thread@GOTTPOFF]",
    "    mov rcx, fs:[rsi]",
    "    test rcx, rcx",
    "    jz 5f",
    "    cmp rsp, [rcx]",
    "    jne 5f",
    "    sub rcx, 16",
    "    mov fs:[rsi], rcx",
    "4:  mov rcx, [rsp - 8]",
    "    mov rsi, [rsp - 16]",
    "    ret",
    "5:  mov rcx, rsp",
    "    sub rsp, 16",
    "    push rcx",
    "    push {exit}",
    "    call callgrove_hook",
    "    add rsp, 32",
    "    jmp 4b",
    // The caller has stepped over its red zone, and pushed an argument and a hook.
    "callgrove_hook:",
    "    pushfq",
    ".irp register, rbp, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax",
    "    push \\register",
    ".endr",
    "    mov rbp, rsp",
    "    sub rsp, 256",
    "    and rsp, -16",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    "    movaps [rsp + 16 * \\n], xmm\\n",
    ".endr",
    "    mov rdi, rbp",
    "    call {dispatch}",
    ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
    "    movaps xmm\\n, [rsp + 16 * \\n]",
    ".endr",
    "    mov rsp, rbp",
    ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, rbp",
    "    pop \\register",
    ".endr",
    "    popfq",
    "    ret",
    ".popsection",
    cache = const CACHE_START,
    cache_mask = const CACHE_ENTRIES - 1,
    node = const offset_of!(Link, node),
    enter = const hook::ENTER,
    exit = const hook::EXIT,
    area = sym crate::area::BASE,
    dispatch = sym crate::hooks::dispatch,
);

unsafe extern "C" {
    fn callgrove_enter();
    fn callgrove_exit();
    fn callgrove_hook();
}

pub fn table() -> Stubs {
    let address = |stub: unsafe extern "C" fn()| stub as usize;
    Stubs { enter: address(callgrove_enter), exit: address(callgrove_exit), hook: address(callgrove_hook) }
}
