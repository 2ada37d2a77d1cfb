"""Tests on other kernels and architectures, under QEMU."""
