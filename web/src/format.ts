import type { Job, Named } from "./answers";

const SPANS = [
  ["year", 31_536_000],
  ["month", 2_592_000],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;
const relative = new Intl.RelativeTimeFormat("en");

export const number = (value: number) => value.toLocaleString("en");
export const counted = (count: number, noun: string) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const fullSentence = (text: string) => sentence(/[.?!]$/.test(text) ? text : `${text}.`);

/** In milliseconds. As on the server, a time without an offset is in UTC. */
export const instant = (time: string) => Date.parse(/[T ][\d:.]+$/.test(time) ? `${time}Z` : time);

/** In UTC, and spelled as the sentences of answers and reports spell it. */
export function moment(time: string | number) {
  const date = new Date(typeof time === "string" ? instant(time) : time);
  return Number.isNaN(date.getTime()) ? String(time) : `${date.toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

export function ago(time: string) {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const span = SPANS.find(([, length]) => Math.abs(seconds) >= length);
  return span ? relative.format(Math.trunc(seconds / span[1]), span[0]) : "just now";
}

export function duration(seconds: number) {
  if (seconds < 60) return `${Number(seconds.toFixed(seconds < 10 ? 1 : 0))} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${number(Number((seconds / 3600).toFixed(1)))} h`;
}

export function bytes(size: number) {
  const power = Math.min(Math.floor(Math.log10(Math.max(size, 1)) / 3), 5);
  return `${Number((size / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

export type Storage = "table" | "file" | "xcom" | "stream" | "endpoint";

export function storageOf({ namespace }: Pick<Named, "namespace">): Storage {
  if (namespace.startsWith("xcom:")) return "xcom";
  if (/^https?:/.test(namespace)) return "endpoint";
  if (/^(kafka|pubsub|kinesis)/.test(namespace)) return "stream";
  return /^(file|s3|gs|abfss|wasbs|hdfs|dbfs|s?ftp|oss|r2)\b/.test(namespace) ? "file" : "table";
}

/** The end of a name, which is what tells it from its neighbours, with `extra` parts more. */
export function shortName(dataset: Pick<Named, "namespace" | "name">, extra = 0) {
  const storage = storageOf(dataset);
  if (storage === "stream" || storage === "endpoint") return dataset.name;
  const separator = storage === "file" ? "/" : ".";
  const name = storage === "xcom" ? dataset.name.replace(/\.return_value$/, "") : dataset.name;
  const kept = name === dataset.name ? 2 : 1;
  return (
    name
      .split(separator)
      .filter(Boolean)
      .slice(-kept - extra)
      .join(separator) || dataset.name
  );
}

/** Where a dataset is kept, in a word or two. */
export function shortPlace({ namespace }: Pick<Named, "namespace">) {
  const [scheme = "", place] = namespace.split("://");
  if (scheme === "xcom") return "XCom";
  const own = place?.split("/").pop()?.replace(/:\d+$/, "");
  if (own && own !== "*" && scheme.startsWith("http")) return own;
  return own?.includes(scheme) ? own : [scheme, own].filter(Boolean).join(" · ");
}

export function jobKind(job: Job) {
  if (job.type === "DAG") return "DAG";
  return job.consumer || job.type === "TASK" ? sentence((job.type ?? "consumer").toLowerCase()) : "Job";
}

export const unseenText = (job: Job) =>
  job.coverage === "none" ? "unseen" : job.coverage === "partial" ? "partly seen" : null;
