/*
 * Works out the frames of arm64 code that has no CFI, by following its branches from where calls
 * enter it. Only the stack pointer, the frame pointer and the link register matter, and any
 * instruction that may change one in a way that we do not follow makes that one unknown.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"
#include "shared/unwind_rule.h"

struct frame_flow;

/* Borrows `code`, which has `count` instructions. */
struct frame_flow *frame_flow_create(const uint32_t *code, size_t count);
void frame_flow_destroy(struct frame_flow *flow);
DEFINE_AUTO(frame_flow)

/* Follows the code from a function's start, and from the start of each that it calls. */
void frame_flow_enter(struct frame_flow *flow, size_t index);

/* Returns false for an instruction that was not reached. */
bool frame_flow_rule(const struct frame_flow *flow, size_t index, struct unwind_rule *rule);
