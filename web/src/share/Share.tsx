/** Copy link, and the menu that saves or prints the view. Both work from what is on the page. */

import { useMutation } from "@tanstack/react-query";
import { Check, Download, FileSpreadsheet, FileText, Image, Link, LoaderCircle, Printer } from "lucide-react";
import { useEffect, useId, useRef, useState } from "react";
import { hostPage } from "../airflow";
import type { Answers, Questions } from "../answers";
import { client } from "../api";
import { Refusal } from "../components/states";
import { download } from "./download";
import { asImage, drawingOnPage } from "./picture";
import { SHEETS, type Sheet } from "./sheets";

const CONFIRMED_MS = 2000;

export function CopyLink() {
  const { mutate, reset, isSuccess, error } = useMutation({ mutationFn: () => copy(location.href) });
  useEffect(() => {
    const timer = setTimeout(() => (isSuccess || error) && reset(), error ? 3 * CONFIRMED_MS : CONFIRMED_MS);
    return () => clearTimeout(timer);
  }, [isSuccess, error, reset]);
  return (
    <>
      <button type="button" className="icon" aria-label="Copy link" title="Copy link" onClick={() => mutate()}>
        {isSuccess ? <Check /> : <Link />}
      </button>
      <span className="copied" aria-live="polite">
        {isSuccess ? "Link copied" : error?.message}
      </span>
    </>
  );
}

async function copy(text: string) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    // A page that is served without TLS has only the older way.
    const fill = (event: ClipboardEvent) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    addEventListener("copy", fill);
    const isCopied = document.execCommand("copy");
    removeEventListener("copy", fill);
    if (!isCopied) throw new Error("The browser does not allow copying. Copy the link from its address bar.");
  }
}

type Offer = { sheet?: () => Sheet | Promise<Sheet>; drawing?: HTMLElement | null };

/** `question` is the one whose answer the view shows. */
export function SaveMenu({ question }: { question?: keyof Questions }) {
  const id = useId();
  const menu = useRef<HTMLDivElement>(null);
  const [{ sheet, drawing }, setOffer] = useState<Offer>({});
  const saving = useMutation({
    mutationFn: (save: () => Promise<void>) => save(),
    onSuccess: () => menu.current?.hidePopover(),
  });

  function onOpen() {
    saving.reset();
    setOffer({ sheet: question && sheetOnPage(question), drawing: drawingOnPage() });
  }

  function print() {
    menu.current?.hidePopover();
    if (!hostPage) return window.print();
    // Airflow's frame may not open the print dialog, and Airflow's own page would cut the frame off.
    Object.assign(hostPage.createElement("a"), { href: location.href, target: "_blank" }).click();
  }

  const choices = [
    drawing && { label: "Save as image", Icon: Image, save: () => saveImage(drawing) },
    sheet && { label: "Save as CSV", Icon: FileSpreadsheet, save: async () => saveText(await sheet(), "csv") },
    sheet && { label: "Save as Markdown", Icon: FileText, save: async () => saveText(await sheet(), "md") },
  ].filter((choice) => !!choice);
  return (
    <>
      <button
        type="button"
        className="icon"
        aria-label="Save or print"
        title="Save or print"
        popoverTarget={id}
        onClick={onOpen}
      >
        {saving.isPending ? <LoaderCircle className="turning" /> : <Download />}
      </button>
      <div id={id} ref={menu} popover="auto" className="menu">
        {choices.map(({ label, Icon, save }) => (
          <button key={label} type="button" disabled={saving.isPending} onClick={() => saving.mutate(save)}>
            <Icon />
            {label}
          </button>
        ))}
        <button type="button" onClick={print}>
          <Printer />
          {hostPage ? "Open in a tab to print" : "Print"}
        </button>
        <Refusal of={saving.error} />
      </div>
    </>
  );
}

function sheetOnPage<Name extends keyof Questions>(name: Name): Offer["sheet"] {
  const make = SHEETS[name];
  for (const { queryKey, state } of client.getQueryCache().findAll({ queryKey: ["ask", name], type: "active" })) {
    const given = queryKey[2] as Questions[Name] & { limit?: number };
    const isOnlyCounts = given.limit === 0;
    if (make && state.data && !isOnlyCounts) return () => make(state.data as Answers[Name], given);
  }
}

async function saveImage(drawing: HTMLElement) {
  download(filename(document.querySelector("h1")?.textContent ?? "graph", "png"), await asImage(drawing));
}

async function saveText(sheet: Sheet, ending: "csv" | "md") {
  const { asCsv, asMarkdown } = await import("./formats");
  const content =
    ending === "csv"
      ? new Blob([asCsv(sheet)], { type: "text/csv" })
      : new Blob([asMarkdown(sheet, location.href)], { type: "text/markdown" });
  download(filename(sheet.title, ending), content);
}

function filename(title: string, ending: string) {
  const words = title.toLowerCase().match(/[\p{L}\p{N}_]+/gu) ?? [];
  return `${["contrail", ...words].join("-").slice(0, 80)}.${ending}`;
}
