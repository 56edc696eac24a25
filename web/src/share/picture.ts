/** The whole of the graph or the map on the page, wherever it has been panned to. */

const MARGIN = 32;
/** Browsers refuse to paint much more. */
const MOST_PIXELS = 60_000_000;
const LONGEST_SIDE = 16_000;
/** What fits on a sheet of A4 or Letter, below the page's heading. */
const PAPER = { width: 700, height: 740 };

export const drawingOnPage = () => document.querySelector<HTMLElement>("main :is(.react-flow__viewport, .map-drawing)");

/** In the drawing's own pixels, with a margin. */
function boundsOf(drawing: HTMLElement) {
  const origin = drawing.getBoundingClientRect();
  const scale = origin.width / drawing.offsetWidth;
  const parts = [...drawing.querySelectorAll(".box, .dag, .route")].map((part) => part.getBoundingClientRect());
  const left = Math.min(...parts.map((part) => part.left));
  const top = Math.min(...parts.map((part) => part.top));
  return {
    x: (left - origin.left) / scale - MARGIN,
    y: (top - origin.top) / scale - MARGIN,
    width: Math.ceil((Math.max(...parts.map((part) => part.right)) - left) / scale) + 2 * MARGIN,
    height: Math.ceil((Math.max(...parts.map((part) => part.bottom)) - top) / scale) + 2 * MARGIN,
  };
}

export async function asImage(drawing: HTMLElement): Promise<Blob> {
  const { domToBlob } = await import("modern-screenshot");
  const { x, y, width, height } = boundsOf(drawing);
  return domToBlob(drawing, {
    width,
    height,
    scale: Math.min(2, Math.sqrt(MOST_PIXELS / (width * height)), LONGEST_SIDE / Math.max(width, height)),
    font: { cssText: await embeddedFonts() },
    backgroundColor: getComputedStyle(document.documentElement).backgroundColor,
    style: { transform: `translate(${-x}px, ${-y}px)`, backgroundColor: "transparent" },
  });
}

/** The fonts in use. The library would find them through an inline style sheet, which the page's policy forbids. */
async function embeddedFonts() {
  const inUse = [...document.fonts].filter((font) => font.status === "loaded").map((font) => font.unicodeRange);
  const faces = [];
  for (const sheet of document.styleSheets) {
    for (const rule of sheet.cssRules) {
      if (!(rule instanceof CSSFontFaceRule) || !inUse.includes(rule.style.getPropertyValue("unicode-range"))) continue;
      const [source = "", path = ""] = /url\("(.+?)"\)/.exec(rule.cssText) ?? [];
      const file = await fetch(new URL(path, sheet.href ?? location.href));
      faces.push(rule.cssText.replace(source, `url("${await asDataUrl(await file.blob())}")`));
    }
  }
  return faces.join("\n");
}

function asDataUrl(content: Blob) {
  return new Promise((resolve, reject) => {
    const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: reject });
    reader.readAsDataURL(content);
  });
}

/** print.css reads what this sets. */
export function fitToPaper(drawing: HTMLElement) {
  const { x, y, width, height } = boundsOf(drawing);
  const scale = Math.min(1, PAPER.width / width, PAPER.height / height);
  const { style } = document.documentElement;
  style.setProperty("--printed-transform", `scale(${scale}) translate(${-x}px, ${-y}px)`);
  style.setProperty("--printed-height", `${Math.ceil(height * scale)}px`);
}
