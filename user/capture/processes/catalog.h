/*
 * What a pinned sampler's file ids stand for, kept in a map beside it. A later loader gets the
 * files back dormant, with no descriptor, until it finds a process that maps them.
 */
#pragma once

#include "capture/maps/pin.h"
#include "capture/processes/code_files.h"

/* Each of these two sets `*fd`, which the caller closes. */
struct error *catalog_create(const struct pin *pin, int *fd);
struct error *catalog_restore(const struct pin *pin, struct code_files *files, int *fd);

/* Fails when it is full. */
bool catalog_save(int fd, const struct code_file *file);
void catalog_remove(int fd, const struct code_file *file);
