/** A sheet as the text of a file. In each format, users' text must stay text. */

import Papa from "papaparse";
import type { Cell, Sheet } from "./sheets";

/** A spreadsheet would run the first kind of cell as a formula, and turn the second, such as 007, into a number. */
const NOT_TAKEN_AS_TEXT = /^[\s=+\-@＝＋－＠]|^[\d.,:/%-]+(e\d+)?$/i;
/** Without it, Excel reads a file in the system's old encoding. */
const BYTE_ORDER_MARK = "\ufeff";
const MARKUP = /[\\`*[\]<>|~&#$]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\/\/)|(?<=www)\./gi;

const filled = (row: Cell[], headings: string[]) => headings.map((_, position) => row[position] ?? "");

export function asCsv({ headings, rows, notes }: Sheet): string {
  const all = [headings, ...rows, ...notes.map((note) => ["Note", note])].map((row) => filled(row, headings));
  const quotes = (cell: unknown) => typeof cell === "string";
  return `${BYTE_ORDER_MARK}${Papa.unparse(all, { escapeFormulae: NOT_TAKEN_AS_TEXT, quotes })}\r\n`;
}

export function asMarkdown({ title, headings, rows, notes }: Sheet, link: string): string {
  const line = (cells: Cell[]) => `| ${filled(cells, headings).map(escaped).join(" | ")} |`;
  const table = [line(headings), `|${"---|".repeat(headings.length)}`, ...rows.map(line)];
  const parts = [
    `# ${escaped(title)}`,
    `From <${link}> at ${new Date().toISOString()}.`,
    rows.length ? table.join("\n") : "Nothing is listed.",
    ...notes.map((note) => `Note: ${escaped(note)}`),
  ];
  return `${parts.join("\n\n")}\n`;
}

const escaped = (cell: Cell) => String(cell).replace(MARKUP, "\\$&").replace(/\s+/g, " ");
