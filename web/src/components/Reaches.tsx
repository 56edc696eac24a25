import type { Dataset, Job } from "../answers";
import { counted, number } from "../format";
import { address } from "../route";
import { Few } from "./controls";
import { DatasetLink, JobLink } from "./links";

const SHOWN_AT_FIRST = 6;

type Props = {
  /** The nearest of the `reached` datasets. */
  datasets: Dataset[];
  reached: number;
  isLowerBound: boolean;
  consumers: Job[];
};

/** What a failure reaches. */
export function Reaches({ datasets, reached, isLowerBound, consumers }: Props) {
  const [nearest] = datasets;
  const unlisted = reached - datasets.length;
  return (
    <div className="row chips">
      <small>
        {reached
          ? `Reaches ${isLowerBound ? "at least " : ""}${counted(reached, "dataset")}`
          : "Reaches no known dataset"}
        {consumers.length > 0 && ` and ${counted(consumers.length, "consumer")}`}
      </small>
      <Few of={consumers} most={SHOWN_AT_FIRST}>
        {(shown) => shown.map((job) => <JobLink key={job.id} job={job} />)}
      </Few>
      <Few of={datasets} most={SHOWN_AT_FIRST}>
        {(shown) => (
          <>
            {shown.map((dataset) => (
              <DatasetLink key={dataset.id} dataset={dataset} tab="why" />
            ))}
            {nearest && unlisted > 0 && shown.length === datasets.length && (
              <a
                className="rest"
                href={address(["dataset", nearest.id, "impact"])}
                title={`The impact of ${nearest.name}`}
              >
                and {number(unlisted)} more
              </a>
            )}
          </>
        )}
      </Few>
    </div>
  );
}
