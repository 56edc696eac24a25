import { Prism } from "prism-react-renderer";
import type { ReactNode } from "react";

const MOST_HIGHLIGHTED = 30_000;
type Tokens = ReturnType<typeof Prism.tokenize>;

export function Code({ text: sent, language }: { text: string; language?: string | null }) {
  const text = language === "sql" ? dedented(sent) : sent;
  const grammar = ["sql", "python"].includes(language ?? "") && Prism.languages[language ?? ""];
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, and so has to take the keyboard
    <pre className="code" tabIndex={0}>
      {grammar && text.length < MOST_HIGHLIGHTED ? spans(Prism.tokenize(text, grammar)) : text}
    </pre>
  );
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
