/* Hand-written arm64 frames, for assembly.c. Each spins, and most then call callback(). */

.macro function name
	.globl \name
	.type \name, %function
	.p2align 4
\name:
.endm

.macro end name
	.size \name, . - \name
.endm

.macro spin
	mov x9, #0x40000
1:	subs x9, x9, #1
	b.ne 1b
.endm

	.text

function cfa_in_x19
	.cfi_startproc
	stp x19, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x19, -16
	.cfi_offset x30, -8
	mov x19, sp
	.cfi_def_cfa_register x19
	sub sp, sp, #256
	spin
	bl clobber
	mov sp, x19
	.cfi_def_cfa_register sp
	ldp x19, x30, [sp], #16
	.cfi_def_cfa_offset 0
	.cfi_restore x19
	.cfi_restore x30
	ret
	.cfi_endproc
end cfa_in_x19

function return_address_in_x20
	.cfi_startproc
	str x20, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x20, -16
	mov x20, x30
	.cfi_register x30, x20
	spin
	bl clobber
	mov x30, x20
	.cfi_restore x30
	ldr x20, [sp], #16
	.cfi_def_cfa_offset 0
	.cfi_restore x20
	ret
	.cfi_endproc
end return_address_in_x20

/* The CFA is sp + 8 + 8, which only an interpreter can tell. The return address is signed. */
function cfa_by_stack_machine
	.cfi_startproc
	hint #25 /* paciasp */
	.cfi_negate_ra_state
	str x30, [sp, #-16]!
	.cfi_escape 0x0f, 4, 0x8f, 8, 0x38, 0x22
	.cfi_offset x30, -16
	spin
	bl clobber
	ldr x30, [sp], #16
	.cfi_def_cfa sp, 0
	.cfi_restore x30
	hint #29 /* autiasp */
	.cfi_negate_ra_state
	ret
	.cfi_endproc
end cfa_by_stack_machine

/* Overwrites the registers that its callers depend on, having saved them. */
function clobber
	.cfi_startproc
	stp x29, x30, [sp, #-32]!
	.cfi_def_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
	stp x19, x20, [sp, #16]
	.cfi_offset x19, -16
	.cfi_offset x20, -8
	mov x19, #1
	mov x20, #1
	mov x29, #1
	bl callback
	ldp x19, x20, [sp, #16]
	.cfi_restore x19
	.cfi_restore x20
	ldp x29, x30, [sp], #32
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
end clobber

/* The rest have no CFI. */

function bare_frame
	sub sp, sp, #64
	stp x29, x30, [sp, #32]
	mov x29, #1
	spin
	bl clobber
	ldp x29, x30, [sp, #32]
	add sp, sp, #64
	ret
end bare_frame

/* Its body is reached by a computed jump, so only the frame pointer leads out of it. */
function jumped_into
	adr x9, 2f
	br x9
2:	stp x29, x30, [sp, #-48]!
	mov x29, sp
	spin
	bl clobber
	ldp x29, x30, [sp], #48
	ret
end jumped_into

/* Compiled code's usual frame: its CFA rests on a stack pointer that its callee leaves vague. */
function above_a_guess
	.cfi_startproc
	stp x29, x30, [sp, #-80]!
	.cfi_def_cfa_offset 80
	.cfi_offset x29, -80
	.cfi_offset x30, -72
	mov x29, sp
	spin
	bl jumped_into
	ldp x29, x30, [sp], #80
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
end above_a_guess

/* It keeps its return address inverted, where no analysis of its code follows it. */
function no_trail
	mvn x10, x30
	mov x11, x29
	mov x30, #0x1234
	mov x29, #0x5678
	spin
	mov x29, x11
	mvn x10, x10
	ret x10
end no_trail

	.section .note.GNU-stack, "", %progbits
