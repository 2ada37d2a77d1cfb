/* Tells BPF which language runtime a process has. */
#pragma once

#include "capture/maps/sampler.h"
#include "capture/processes/address_space.h"

/* The first mapping of an interpreter whose frames can be read, or NULL. */
const struct code_mapping *process_runtime_find(const struct address_space *space);

/* BPF ignores it if the process has run another program since `as_of_ns`. */
void process_runtime_publish(const struct sampler *sampler, uint32_t pid,
			     const struct code_mapping *interpreter, uint64_t as_of_ns);
