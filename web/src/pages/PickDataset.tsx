import { useAnswer } from "../api";
import { Labelled } from "../components/labels";
import { Card, List, PageHead } from "../components/layout";
import { DatasetLink } from "../components/links";
import { Search } from "../components/Search";
import { NoLineageYet } from "../components/states";
import { shortPlace } from "../format";

const QUESTIONS = {
  impact: ["Impact", "See what a change reaches before you make it.", "Which dataset or column will change?"],
  why: ["Root cause", "Find what failed, came late or changed upstream.", "Which dataset looks wrong?"],
} as const;

export function PickDataset({ question }: { question: keyof typeof QUESTIONS }) {
  const [title, lead, label] = QUESTIONS[question];
  const overview = useAnswer("overview", {}).data;
  const troubled = question === "why" ? (overview?.troubles.flatMap((each) => each.datasets.toReversed()) ?? []) : [];
  const offered = troubled.length ? [...new Map(troubled.map((each) => [each.id, each])).values()] : overview?.datasets;
  return (
    <div className="page narrow">
      <PageHead title={title} lead={lead} />
      {overview?.is_empty ? <NoLineageYet /> : <Search label={label} tab={question} />}
      {offered && offered.length > 0 && (
        <Card
          title={
            troubled.length
              ? "Downstream of a failed or late job"
              : overview?.last_heard
                ? "Recently written"
                : "Datasets"
          }
        >
          <Labelled reply={offered}>
            <List of={offered} page={8}>
              {(dataset) => (
                <li key={dataset.id} className="spread">
                  <DatasetLink dataset={dataset} tab={question} />
                  <small>{shortPlace(dataset)}</small>
                </li>
              )}
            </List>
          </Labelled>
        </Card>
      )}
    </div>
  );
}
