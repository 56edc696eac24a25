import { Prism } from "prism-react-renderer";
import { type ReactNode, useEffect, useRef } from "react";

const MOST_HIGHLIGHTED = 30_000;
type Tokens = ReturnType<typeof Prism.tokenize>;

export function Code({ text: sent, language }: { text: string; language?: string | null }) {
  const text = language === "sql" ? dedented(sent) : sent;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and so has to take the keyboard
    <pre className="code" tabIndex={0}>
      {highlighted(text, language)}
    </pre>
  );
}

/** A whole Python file, scrolled to one line. */
export function FileCode({ text, line }: { text: string; line: number }) {
  const marked = useRef<HTMLElement>(null);
  const lines = text.split("\n");
  const [before, rest] = [lines.slice(0, line - 1), lines.slice(line - 1)];
  // biome-ignore lint/correctness/useExhaustiveDependencies: it runs for each new place
  useEffect(() => {
    marked.current?.parentElement?.scrollTo(0, marked.current.offsetTop - 48);
  }, [text, line]);
  const python = (part: string[]) => highlighted(part.map((each) => `${each}\n`).join(""), "python");
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and so has to take the keyboard
    <pre className="code file" tabIndex={0}>
      {python(before)}
      <mark ref={marked}>{python(rest.slice(0, 1))}</mark>
      {python(rest.slice(1))}
    </pre>
  );
}

function highlighted(text: string, language?: string | null) {
  const grammar = ["sql", "python"].includes(language ?? "") && Prism.languages[language ?? ""];
  return grammar && text.length < MOST_HIGHLIGHTED ? spans(Prism.tokenize(text, grammar)) : text;
}

export function Diff({ text }: { text: string }) {
  const tones: Record<string, string> = { "+": "added", "-": "removed" };
  const lines = text.split("\n").filter((line) => !line.startsWith("@@"));
  return (
    <pre className="code">
      {spans(lines.map((line) => new Prism.Token(`line ${tones[line.charAt(0)] ?? ""}`, line)))}
    </pre>
  );
}

/** SQL from a Python string keeps that string's indentation in all lines but its first. */
function dedented(sql: string) {
  const indents = [...sql.matchAll(/\n( *)\S/g)].map((match) => match[1]?.length ?? 0);
  const shared = indents.reduce((least, indent) => Math.min(least, indent), indents[0] ?? 0);
  return sql.replaceAll(`\n${" ".repeat(shared)}`, "\n");
}

function spans(tokens: Tokens): ReactNode {
  return tokens.map((token, position) =>
    typeof token === "string" ? (
      token
    ) : (
      // biome-ignore lint/suspicious/noArrayIndexKey: tokens never change their order
      <span key={position} className={token.type}>
        {spans([token.content].flat())}
      </span>
    ),
  );
}
