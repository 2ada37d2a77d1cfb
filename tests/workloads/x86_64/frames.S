/* Frames that only assembly makes. assembly.c calls them, and they call back into the chain. */

/* DWARF's names for the bytes of .cfi_escape. */
#define def_cfa_expression 0x0f
#define expression 0x10
#define val_expression 0x16
#define op_deref 0x06
#define op_const1u 0x08
#define op_dup 0x12
#define op_drop 0x13
#define op_swap 0x16
#define op_minus 0x1c
#define op_mul 0x1e
#define op_neg 0x1f
#define op_plus 0x22
#define op_plus_uconst 0x23
#define op_shl 0x24
#define op_bra 0x28
#define op_lit(n) (0x30 + n)
#define op_breg(n) (0x70 + n)
#define RBP 6
#define RSP 7
#define R13 13
#define RIP 16

.macro function name
	.globl \name
	.type \name, @function
\name:
.endm

.macro begin name
	function \name
	.cfi_startproc
.endm

.macro finish name
	ret
	.cfi_endproc
	.size \name, . - \name
.endm

.macro save register
	push %\register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \register, 0
.endm

.macro restore register
	pop %\register
	.cfi_adjust_cfa_offset -8
	.cfi_restore \register
.endm

.macro reserve bytes
	sub $\bytes, %rsp
	.cfi_adjust_cfa_offset \bytes
.endm

.macro spin_here
	mov $500000, %ecx
1:	imul %eax, %eax
	dec %ecx
	jnz 1b
.endm

/* Has the frame sampled as a leaf, as a caller, and as a caller whose registers were spilled. */
.macro work
	spin_here
	call callback
	call clobber
.endm

	.text

begin clobber
.irp register, rbx, rbp, r12, r13, r14, r15
	save \register
	mov $0x5a5a5a5a, %\register
.endr
	reserve 8
	call callback
	reserve -8
.irp register, r15, r14, r13, r12, rbp, rbx
	restore \register
.endr
finish clobber

/* As in the dynamic linker's trampolines. */
.irp register, rbx, r12, r15
begin cfa_in_\register
	save \register
	mov %rsp, %\register
	.cfi_def_cfa_register \register
	sub $200, %rsp
	and $-64, %rsp
	work
	mov %\register, %rsp
	.cfi_def_cfa_register rsp
	restore \register
finish cfa_in_\register
.endr

/* A leaf may keep it in any register at all. */
begin cfa_in_scratch_register
	mov %rsp, %r11
	.cfi_def_cfa_register r11
	sub $200, %rsp
	spin_here
	mov %r11, %rsp
	.cfi_def_cfa_register rsp
finish cfa_in_scratch_register

/* As in OpenSSL's hashes: CFA = *(rsp + 40) + 8. */
begin cfa_through_pointer
	mov %rsp, %rax
	.cfi_def_cfa_register rax
	sub $200, %rsp
	and $-64, %rsp
	mov %rax, 40(%rsp)
	.cfi_escape def_cfa_expression, 5, op_breg(RSP), 40, op_deref, op_plus_uconst, 8
	work
	mov 40(%rsp), %rsp
	.cfi_def_cfa rsp, 8
finish cfa_through_pointer

/* As in OpenSSL's big numbers: CFA = *(rsp + 8 + r13 * 8) + 16. */
begin cfa_through_indexed_pointer
	save r13
	mov $5, %r13
	mov %rsp, %rax
	.cfi_def_cfa_register rax
	sub $200, %rsp
	and $-64, %rsp
	mov %rax, 8(%rsp, %r13, 8)
	.cfi_escape def_cfa_expression, 10, op_breg(RSP), 8, op_breg(R13), 0, op_lit(8), op_mul, \
		op_plus, op_deref, op_plus_uconst, 16
	work
	mov 8(%rsp, %r13, 8), %rsp
	.cfi_def_cfa rsp, 16
	restore r13
finish cfa_through_indexed_pointer

/* CFA = rsp + ((5 << 3) - 8), the long way, with a branch over a negation. */
begin cfa_by_stack_machine
	sub $24, %rsp
	.cfi_escape def_cfa_expression, 17, op_breg(RSP), 0, op_const1u, 5, op_lit(3), op_shl, \
		op_dup, op_lit(8), op_minus, op_swap, op_drop, op_lit(1), op_bra, 1, 0, op_neg, op_plus
	work
	add $24, %rsp
	.cfi_def_cfa rsp, 8
finish cfa_by_stack_machine

begin return_address_in_register
	save rbx
	mov 8(%rsp), %rbx
	.cfi_register rip, rbx
	movq $0, 8(%rsp)
	work
	mov %rbx, 8(%rsp)
	.cfi_offset rip, -8
	restore rbx
finish return_address_in_register

/* As in vfork: the frame is empty, so the caller's stack pointer equals this one. */
begin return_address_popped
	pop %rdi
	.cfi_adjust_cfa_offset -8
	.cfi_register rip, rdi
	movq $0, -8(%rsp)
	spin_here
	push %rdi
	.cfi_adjust_cfa_offset 8
	.cfi_offset rip, -8
finish return_address_popped

begin return_address_by_expression
	reserve 24
	mov 24(%rsp), %rax
	mov %rax, 8(%rsp)
	.cfi_escape expression, RIP, 2, op_breg(RSP), 8
	movq $0, 24(%rsp)
	work
	mov 8(%rsp), %rax
	mov %rax, 24(%rsp)
	.cfi_offset rip, -8
	reserve -24
finish return_address_by_expression

begin frame_pointer_in_register
	save r14
	mov %rbp, %r14
	.cfi_register rbp, r14
	xor %ebp, %ebp
	work
	mov %r14, %rbp
	.cfi_restore rbp
	restore r14
finish frame_pointer_in_register

/* The caller's rbp is the negation of this frame's. */
begin frame_pointer_by_value_expression
	reserve 8
	neg %rbp
	.cfi_escape val_expression, RBP, 3, op_breg(RBP), 0, op_neg
	work
	neg %rbp
	.cfi_restore rbp
	reserve -8
finish frame_pointer_by_value_expression

begin remembered_state
	reserve 40
	jmp 2f
3:	.cfi_remember_state
	reserve -40
	ret
2:	.cfi_restore_state
	work
	jmp 3b
finish remembered_state

/* As in a coroutine library: the callees run on another stack. */
	.lcomm other_stack, 65536
begin switched_stack
	save rbx
	mov %rsp, %rbx
	.cfi_def_cfa_register rbx
	lea other_stack + 65536(%rip), %rsp
	and $-16, %rsp
	work
	mov %rbx, %rsp
	.cfi_def_cfa_register rsp
	restore rbx
finish switched_stack

/* The rest have no CFI. */
.macro without_cfi name, instruction:vararg
	function \name
	push %rbp
	\instruction
	spin_here
	call callback
	pop %rbp
	ret
	.size \name, . - \name
.endm

	.lcomm zeros, 64
	.p2align 4
.Lkeeps_frame_pointer:
without_cfi frame_pointer_kept, mov %rsp, %rbp
without_cfi frame_pointer_as_data, movabs $0x123456789abcdef, %rbp

/* These keep the stack pointer in a global, where no analysis of their code follows it. */
	.lcomm hidden_stack_pointer, 8
.macro without_trail name, instruction:vararg
	function \name
	push %rbp
	mov %rsp, hidden_stack_pointer(%rip)
	mov hidden_stack_pointer(%rip), %rsp
	\instruction
	spin_here
	call callback
	pop %rbp
	ret
	.size \name, . - \name
.endm

without_trail frame_pointer_junk, movabs $0x123456789abcdef, %rbp
without_trail frame_pointer_zero, xor %ebp, %ebp
without_trail frame_pointer_at_data, lea zeros(%rip), %rbp

/* As qhasm does: it keeps the size of its realigned frame, and saves registers inside that. */
function frame_size_on_stack
	mov %rsp, %r11
	and $31, %r11
	add $96, %r11
	sub %r11, %rsp
	mov %r11, 16(%rsp)
	mov %rbp, 24(%rsp)
	xor %ebp, %ebp
	xor %r11d, %r11d
	spin_here
	call callback
	mov 16(%rsp), %r11
	mov 24(%rsp), %rbp
	add %r11, %rsp
	ret
	.size frame_size_on_stack, . - frame_size_on_stack

/* While it runs, the slot of its return address points to a place that follows no call. */
.macro with_false_return name, place
function \name
	push 0(%rsp)
	lea \place(%rip), %rax
	lea 8(%rsp), %rdx
	xchg %rax, (%rdx)
	spin_here
	pop %rax
	xchg %rax, (%rsp)
	ret
	.size \name, . - \name
.endm

with_false_return return_address_swapped, (.Lkeeps_frame_pointer + 1)
with_false_return return_address_at_data, zeros

	.section .note.GNU-stack, "", @progbits
