// Built with names_chain.go, this adds time in C, and in Go that C calls.
package main

// extern void calledBack(void);
// static __attribute__((noinline)) void spin_in_c(void) {
// 	for (volatile int i = 0; i < 200000; i++) {}
// 	calledBack();
// 	__asm__ volatile("");
// }
import "C"

//export calledBack
func calledBack() { spin(100000) }

//go:noinline
func callC() { C.spin_in_c() }

func init() { extras = append(extras, callC) }
