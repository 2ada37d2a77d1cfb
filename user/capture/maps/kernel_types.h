/*
 * The few of the kernel's types that a BPF object reads, as a BTF file of their own.
 *
 * To relocate an object, libbpf searches all of the kernel's types once for each struct that the
 * object names, which takes a quarter of a short recording's time. This searches them once in all.
 */
#pragma once

#include <stdbool.h>

struct bpf_object;

/* Writes them to `fd`, for libbpf's btf_custom_path. Fails with errno set. */
bool kernel_types_write(const struct bpf_object *object, int fd);
