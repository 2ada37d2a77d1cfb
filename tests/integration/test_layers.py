"""The layer check of `make lint`, on small trees that each break one rule."""

import subprocess

import pytest

from tests.lint import layers

SOUND = {
    "base/text.c": "int text_length(void) { return 0; }",
    "binary/elf/elf_file.c": (
        "int elf_version(int); int elf_file_open(void) { return elf_version(1); }"
    ),
    "binary/elf/elf_file.h": "#include <gelf.h>",
    "capture/maps/sampler.h": '#include <bpf/libbpf.h>\n#include "shared/stacks.h"',
    "profile/naming/naming.c": (
        "int elf_file_open(void); int name(void) { return elf_file_open(); }"
    ),
    "render/common/table.h": '#include "analysis/report/report.h"',
    "cli/core/messages.c": '#include <stdio.h>\nvoid say(void) { puts("hello"); }',
}


def faults_of(folder, files):
    for name, text in files.items():
        source = folder / name
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text(text + "\n")
        if source.suffix == ".c":
            subprocess.run(["gcc", "-c", source, "-o", source.with_suffix(".o")], check=True)
    return list(layers.check(folder, folder))


def calling(function):
    return f"void {function}(void); void caller(void) {{ {function}(); }}"


def test_a_sound_tree_passes(tmp_path):
    assert faults_of(tmp_path, SOUND) == []


@pytest.mark.parametrize(
    "name, text, fault",
    [
        ("base/up.h", '#include "profile/model/profile.h"', "base may not use profile"),
        ("base/up.h", "# include <profile/model/profile.h>", "base may not use profile"),
        ("base/up.h", '#include "../cli/core/messages.h"', "base may not use .."),
        ("capture/maps/aside.h", '#include "render/common/json.h"', "capture may not use render"),
        (
            "analysis/common/back.h",
            '#include "render/common/table.h"',
            "analysis may not use render",
        ),
        ("render/common/kernel.h", '#include "shared/stacks.h"', "render may not use bpf"),
        ("cli/core/maps.h", "#include <bpf/bpf.h>", "libbpf is for capture alone"),
        ("agent/maps.h", '#include "stacks.skel.h"', "libbpf is for capture alone"),
        ("capture/maps/files.h", "#include <gelf.h>", "libelf is for binary alone"),
        ("profile/naming/lines.h", "#include <elfutils/libdw.h>", "libdw is for binary alone"),
        ("analysis/common/code.h", "#include <Zydis/Zydis.h>", "Zydis is for binary alone"),
        (
            "analysis/common/code.h",
            "#include <capstone/capstone.h>",
            "Capstone is for binary alone",
        ),
        ("capture/maps/files.c", calling("gelf_getphdr"), "libelf is for binary alone"),
        ("cli/core/maps.c", calling("bpf_obj_get"), "libbpf is for capture alone"),
        ("base/up.c", calling("say"), "base may not use cli"),
        ("render/common/loud.c", calling("perror"), "printing or exiting is for cli alone"),
        ("binary/elf/up.h", '#include "binary/unwind/x.h"', "binary/elf may not use binary/unwind"),
        ("capture/maps/walk.h", '#include "walker/walk.bpf.h"', "capture may not use bpf/walker"),
        ("cli/io/in.h", '#include "base/x_private.h"', "that is for base alone"),
        ("capture/loose.h", "", "has no place among the layers"),
        ("extras/new.h", "", "has no place among the layers"),
    ],
)
def test_each_breach_is_named(tmp_path, name, text, fault):
    (found,) = faults_of(
        tmp_path, {"cli/core/messages.c": SOUND["cli/core/messages.c"], name: text}
    )
    assert found.startswith(str(tmp_path / name.split("/")[0])) and found.endswith(fault)


def test_a_tree_that_is_not_built_does_not_pass(tmp_path):
    assert faults_of(tmp_path, {"base/text.h": ""}) == [f"{tmp_path}: has no objects; build first"]


def test_a_call_to_a_later_folder_is_named(tmp_path):
    files = {"cli/io/say.c": "void say(void) {}", "cli/core/up.c": calling("say")}
    (found,) = faults_of(tmp_path, files)
    assert found.endswith("cli/core may not use cli/io")


def test_a_crowded_folder_is_named(tmp_path):
    files = {f"base/{number}.h": "" for number in range(layers.MOST_FILES)}
    (found,) = faults_of(tmp_path, {**files, "base/text.c": SOUND["base/text.c"]})
    assert found.endswith("split it")


def test_the_folders_of_bpf_have_an_order(tmp_path):
    header = tmp_path / "bpf/walker/walk.bpf.h"
    header.parent.mkdir(parents=True)
    header.write_text('#include "shared/stacks.h"\n#include "sources/waits.bpf.h"\n')
    (found,) = layers.check_bpf(tmp_path / "bpf")
    assert found.endswith("bpf/walker may not use bpf/sources")
