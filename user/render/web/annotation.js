// The pane that shows a function's instructions and findings. render/flame/html_annotations.c has worked
// them out, from all the profile's samples.
"use strict";

class AnnotationPane {
  pane = byId("annotation");

  /** `annotations` come hottest first. */
  constructor(annotations) {
    this.annotations = annotations;
    byId("close-annotation").addEventListener("click", () => this.show(null));
  }

  /** Takes a { name, kind }, or null to close. A profile with no addresses never opens it. */
  show(frame) {
    this.pane.hidden = !frame || frame.kind === "not code" || !this.annotations.length;
    if (this.pane.hidden) return;
    const found = !["kernel", "JIT", "runtime"].includes(frame.kind) && this.#find(frame.name);
    const isInlined = found && found.name !== frame.name;
    byId("annotated").textContent = frame.name + (isInlined ? `, inlined into ${found.name}` : "");
    byId("annotation-body").replaceChildren(
      ...(found ? AnnotationPane.#contents(found) : [AnnotationPane.#excuse(frame)]),
    );
    byId("annotation-body").scrollTop = 0;
  }

  #find(name) {
    return (
      this.annotations.find((annotation) => annotation.name === name) ??
      this.annotations.find((annotation) => annotation.inlined.includes(name))
    );
  }

  static #excuse({ kind }) {
    if (kind === "runtime") {
      const advice = "For its source lines with their samples, run bpfprof annotate on a saved profile.";
      return element("p", { className: "muted" }, advice);
    }
    const text =
      kind === "kernel" || kind === "JIT"
        ? `A profile does not hold ${kind} code, so it cannot be annotated.`
        : "The page holds only the functions with the most samples of their own. " +
          "For the others, run bpfprof annotate on a saved profile.";
    return element("p", { className: "muted" }, text);
  }

  static #contents(annotation) {
    const { notes, findings = [], summary = [], listing = [] } = annotation;
    const cards = findings.map(({ id, place, evidence, remedy }) =>
      element(
        "div",
        { className: "finding" },
        element("b", {}, id),
        element("code", {}, place.replaceAll("`", "")),
        element("p", {}, `${evidence} ${remedy}`),
      ),
    );
    return [
      element("p", { className: "muted" }, notes.join(" ")),
      ...cards,
      summary.length && AnnotationPane.#grid(annotation, "Hottest lines", summary),
      listing.length && AnnotationPane.#grid(annotation, "Instructions", listing),
    ].filter(Boolean);
  }

  static #grid({ total, isPrecise }, title, rows) {
    const cell = (className, ...children) => element("span", { className }, ...children);
    const share = (samples, hasBar) => {
      const made = cell("cost", samples >= 0.005 && formatShare(Math.min(1, samples / total)));
      if (hasBar) made.style.setProperty("--share", `${(100 * samples) / total}%`);
      return made;
    };
    const heading = ["Samples", "Share", isPrecise ? "" : "Cause"].map((text) => cell("cost", text));
    const lines = rows.map(([kind, samples, corrected, loops, address, text, remark]) =>
      element(
        "div",
        { className: kind },
        cell("cost muted", samples && formatCount(samples)),
        share(samples, isPrecise),
        share(isPrecise ? 0 : corrected, !isPrecise),
        cell(
          "code",
          cell("loops", loops),
          address && cell("muted", address),
          kind === "source" && cell("place", remark),
          text,
          kind !== "source" && remark && cell("remark", remark),
        ),
      ),
    );
    const header = element("div", { className: "heading" }, ...heading, cell("code", title));
    return element("div", { className: "listing" }, header, ...lines);
  }
}
