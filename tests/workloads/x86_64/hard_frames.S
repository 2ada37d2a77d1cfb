/*
 * Frames that are hard to work out from their instructions. They are never run. Their CFI is the
 * answer that the flow analysis, which is not shown it, must reach.
 */
.macro begin name
	.p2align 4
\name:
	.cfi_startproc
.endm

.macro exported name
	.globl \name
	.type \name, @function
	begin \name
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

	.text
begin leaf
	ret
	.cfi_endproc

exported realigns_and_keeps_cfa_in_scratch_register
	mov %rsp, %r11
	.cfi_def_cfa_register r11
	and $-64, %rsp
	sub $128, %rsp
	call leaf
	vmovdqa %ymm0, (%rsp)
	mov %r11, %rsp
	.cfi_def_cfa_register rsp
	ret
	.cfi_endproc

exported realigns_and_keeps_cfa_on_stack
	save rbx
	mov %rsp, %rax
	.cfi_def_cfa_register rax
	and $-32, %rsp
	sub $64, %rsp
	mov %rax, 48(%rsp)
	.cfi_escape 0x0f, 5, 0x77, 48, 0x06, 0x23, 16 /* CFA = *(rsp + 48) + 16 */
1:	mov (%rdi), %rax
	mov %rax, %rbx
	dec %rsi
	jnz 1b
	mov 48(%rsp), %rsp
	.cfi_def_cfa rsp, 16
	restore rbx
	ret
	.cfi_endproc

exported aligns_another_register_first
	lea -200(%rsp), %rax
	and $-64, %rax
	mov %rsp, 8(%rax)
	mov %rax, %rsp
	.cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 8 /* CFA = *(rsp + 8) + 8 */
	xor %eax, %eax
	mov 8(%rsp), %rsp
	.cfi_def_cfa rsp, 8
	ret
	.cfi_endproc

exported probes_by_call
	save rbx
	mov $8192, %eax
	call leaf
	sub %rax, %rsp
	.cfi_adjust_cfa_offset 8192
	call *%rdi
	add $8192, %rsp
	.cfi_adjust_cfa_offset -8192
	restore rbx
	ret
	.cfi_endproc

exported pops_its_return_address
	pop %rdx
	.cfi_adjust_cfa_offset -8
	.cfi_register rip, rdx
	mov $58, %eax
	syscall
	push %rdx
	.cfi_adjust_cfa_offset 8
	.cfi_offset rip, -8
	ret
	.cfi_endproc

/* The next function has no symbol, no caller and no padding before it. */
exported ends_with_call_that_never_returns
	save rbx
	call traps
	.cfi_endproc
	.cfi_startproc
	save r12
	mov %rdi, %r12
	call *%rsi
	restore r12
	ret
	.cfi_endproc

begin traps
	ud2
	.cfi_endproc

exported shows_that_it_never_returns
	save rbp
	call traps
	.cfi_endproc

exported has_jump_table_and_tail_call
	save rbx
	save rbp
	sub $24, %rsp
	.cfi_adjust_cfa_offset 24
	jmp *%rdi
	mov %rsi, %rbx
	call leaf
	jmp 1f
	call traps
	mov %rsi, %rbp
1:	add $24, %rsp
	.cfi_adjust_cfa_offset -24
	restore rbp
	restore rbx
	jmp only_tail_called
	.cfi_endproc

	/* Data that reads as the start of a long instruction, which would swallow the next entry. */
	.byte 0x48, 0xb8
after_data:
	.cfi_startproc
	save rbx
	call after_data
	restore rbx
	ret
	.cfi_endproc

begin only_tail_called
	save r15
	mov %rdi, %r15
	restore r15
	ret
	.cfi_endproc

exported calls_after_data
	sub $8, %rsp
	.cfi_adjust_cfa_offset 8
	call after_data
	add $8, %rsp
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc

#ifdef WITH_HIDDEN_FRAME_POINTER
exported keeps_frame_pointer_in_vector
	movq %rbp, %xmm0
	mov %rdi, %rbp
	.cfi_register rbp, xmm0
	movq %xmm0, %rbp
	.cfi_restore rbp
	ret
	.cfi_endproc
#endif

/* As in GMP: a case that has not changed the saved registers drops their slots unread. */
exported drops_saved_registers_in_a_case
	save rbx
	save rbp
	jmp *%rdi
	.cfi_remember_state
	add $16, %rsp
	.cfi_adjust_cfa_offset -16
	.cfi_restore rbp
	.cfi_restore rbx
	mov %rsi, %rax
	ret
	.cfi_restore_state
	mov %rsi, %rbp
	restore rbp
	restore rbx
	ret
	.cfi_endproc

#ifdef WITH_FALSE_CFI
exported has_false_cfi
	push %rbx
	xor %ebx, %ebx
	pop %rbx
	ret
	.cfi_endproc
#endif

	.section .note.GNU-stack, "", @progbits
