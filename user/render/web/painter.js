// Colours, and how boxes are put on the canvas.
"use strict";

const ROW_HEIGHT = 19;

/** Hue, saturation and lightness, on a light ground and on a dark one. svg.c has the light ones. */
const COLOURS = {
  user: [[30, 90, 70], [26, 58, 35]],
  inlined: [[52, 85, 74], [52, 50, 26]],
  kernel: [[208, 70, 74], [210, 48, 35]],
  JIT: [[135, 45, 70], [140, 36, 28]],
  runtime: [[172, 50, 66], [174, 44, 26]],
  "not code": [[220, 10, 84], [220, 10, 26]],
  match: [[272, 92, 78], [270, 62, 52]],
  "no change": [[220, 8, 88], [220, 9, 24]],
  larger: [[4, 85, 84], [4, 56, 28]],
  smaller: [[214, 85, 84], [214, 62, 26]],
};

function colourOf(key, hueShift = 0, lightnessShift = 0) {
  const [hue, saturation, lightness] = COLOURS[key][Number(isDark())];
  return `hsl(${hue + hueShift} ${saturation}% ${lightness + lightnessShift}%)`;
}

/** The shade goes by the name, so that a function looks the same everywhere. */
function colourOfFrame(frame) {
  frame.hash ??= [...frame.name].reduce((sum, text) => (sum * 31 + text.charCodeAt(0)) % 65521, 0);
  return colourOf(frame.kind, -(frame.hash % 13), Math.floor(frame.hash / 13) % 7);
}

/** From -1, all gone, to 1, all new. */
function colourOfChange(change) {
  if (!change) return colourOf("no change");
  const strength = 20 * Math.sqrt(Math.abs(change));
  return colourOf(change > 0 ? "larger" : "smaller", 0, isDark() ? strength : -strength);
}

/** Clears the canvas and paints one picture on it. */
class Painter {
  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas, width, height) {
    const style = getComputedStyle(canvas);
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.height = `${height}px`;
    this.ink = style.color;
    /** @type {CanvasRenderingContext2D & { roundRect?: Function }} */
    this.context = canvas.getContext("2d");
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = `11px ${style.getPropertyValue("--mono")}`;
    this.characterWidth = this.context.measureText("m").width;
  }

  /** Edges fall on whole pixels, with a gap between boxes that have room for one. */
  fill(x, y, width, colour, opacity) {
    const snap = (value) => Math.round(value * devicePixelRatio) / devicePixelRatio;
    const shown = Math.max(snap(x + width) - snap(x) - (width > 3 ? 1 : 0), 1 / devicePixelRatio);
    this.context.globalAlpha = opacity;
    this.context.fillStyle = colour;
    if (width < 8) {
      this.context.fillRect(snap(x), y, shown, ROW_HEIGHT - 1);
    } else {
      this.context.beginPath();
      this.context.roundRect(snap(x), y, shown, ROW_HEIGHT - 1, 2.5);
      this.context.fill();
    }
  }

  label(x, y, width, name, opacity) {
    const room = Math.floor((width - 8) / this.characterWidth);
    if (room < 3) return;
    const cut = () => `${name.slice(0, room - 1).replace(/[\ud800-\udbff]$/, "")}…`;
    this.context.globalAlpha = opacity;
    this.context.fillStyle = this.ink;
    this.context.fillText(name.length > room ? cut() : name, x + 4, y + 13, width - 7);
  }

  outline(x, y, width) {
    this.context.globalAlpha = 1;
    this.context.strokeStyle = this.ink;
    this.context.lineWidth = 1.5;
    this.context.strokeRect(x + 0.75, y + 0.75, Math.max(width - 2.5, 1), ROW_HEIGHT - 2.5);
  }
}
