"""Measures bpfprof beside bpftrace and perf. docs/benchmark.md gives the method."""
