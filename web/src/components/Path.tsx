import { MoveRight } from "lucide-react";
import { Fragment } from "react";
import type { CauseStep, Step } from "../answers";
import { address } from "../route";
import { useLabel } from "./labels";
import { Breakable } from "./links";

type Stop = { href?: string; text: string; title?: string; isJob?: boolean; note?: string };

const PLAIN = ["identity", "direct", "read"];
const taskName = (name: string) => name.replace(/^[\w-]+\.(?=\w)/, "");

/** The steps that support an answer, from first to last. */
export function Path({ of }: { of: Step[] }) {
  const label = useLabel();
  const stops = of.flatMap(({ id, namespace, name, column, job, how, inferred, skipped }): Stop[] => {
    const note = [PLAIN.includes(how) ? "" : how, inferred ? "inferred" : ""].filter(Boolean).join(", ");
    const before: Stop[] = skipped ? [{ text: `${skipped} more`, isJob: true }] : [];
    if (job)
      before.push({
        href: address(["job", job.id, "details"]),
        text: taskName(job.name),
        title: job.name,
        isJob: true,
        note,
      });
    else if (how.startsWith("across")) before.push({ text: how, isJob: true });
    if (!id || !namespace || !name) return before;
    const text = label({ namespace, name }) + (column ? `.${column}` : "");
    return [...before, { href: address(["dataset", id], { column }), text, title: `${name} in ${namespace}` }];
  });
  return <Stops of={stops} />;
}

export function CausePath({ of }: { of: CauseStep[] }) {
  const label = useLabel();
  const stops = of.map((step) => ({
    href: address([step.subject, step.id]),
    text: step.subject === "job" ? taskName(step.name) : label(step),
    title: step.name,
    isJob: step.subject === "job",
  }));
  return <Stops of={stops} />;
}

function Stops({ of }: { of: Stop[] }) {
  return (
    <div className="path">
      {of.map((stop, position) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a path may pass a job twice, and never changes its order
        <Fragment key={position}>
          {position > 0 && <MoveRight />}
          <a className={stop.isJob ? "via" : "stop"} href={stop.href} title={stop.title}>
            <Breakable name={stop.text} />
            {stop.note && <span> ({stop.note})</span>}
          </a>
        </Fragment>
      ))}
    </div>
  );
}
