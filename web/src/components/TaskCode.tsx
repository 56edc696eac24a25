import { useQuery } from "@tanstack/react-query";
import { airflowLink, askAirflow, isInAirflow } from "../airflow";
import type { Answers, JobSubject } from "../answers";
import { Code, FileCode } from "./Code";
import { Card } from "./layout";
import { OutLink } from "./links";
import { Waiting } from "./states";

type Place = { dag: string; file: string; line: number };
type Dag = { fileloc: string; relative_fileloc: string | null };

/** The code that a job sent, or else where it is. */
export function TaskCode({ job, details: { code, runs } }: { job: JobSubject; details: Answers["job"] }) {
  const logUrl = runs.find((run) => run.log_url)?.log_url;
  const inAirflow = job.dag && airflowLink(logUrl, `/dags/${encodeURIComponent(job.dag)}/code`);
  if (!code.text && !code.file && !code.url && !inAirflow) return null;
  const link = inAirflow ? <OutLink to={inAirflow}>Open in Airflow</OutLink> : <OutLink to={code.url}>Open</OutLink>;
  return (
    <Card title="Code" hint={link}>
      {code.file && <p className="none mono">{code.line ? `${code.file}:${code.line}` : code.file}</p>}
      {code.text && <Code text={code.text} language={code.language?.toLowerCase()} />}
      {!code.text && code.file && job.dag && isInAirflow && (
        <DagFile dag={job.dag} file={code.file} line={code.line ?? 1} />
      )}
      {!code.file && !code.text && <p className="none">Its code was not sent.</p>}
    </Card>
  );
}

/** The browser asks Airflow itself, so that Airflow decides who may read it. The store never holds it. */
function DagFile({ dag, file, line }: Place) {
  const { data, error } = useQuery({ queryKey: ["dag file", dag, file], queryFn: () => readDagFile(dag, file) });
  if (error) return <p className="none">{error.message}</p>;
  if (data === undefined) return <Waiting />;
  return (
    <>
      <FileCode text={data} line={line} />
      <p className="none">This is the file as Airflow has it now. It may have changed since the last run.</p>
    </>
  );
}

async function readDagFile(dag: string, file: string) {
  const id = encodeURIComponent(dag);
  const [source, { fileloc, relative_fileloc }] = await Promise.all([
    askAirflow<{ content: string | null }>(`dagSources/${id}`, "this DAG's code"),
    askAirflow<Dag>(`dags/${id}`, "this DAG"),
  ]);
  // A worker may keep the DAGs in another folder than the DAG processor does.
  const isDagFile = file === fileloc || (relative_fileloc !== null && file.endsWith(`/${relative_fileloc}`));
  if (!isDagFile) throw new Error("This code is outside the DAG's own file, which is the only one that Airflow keeps.");
  if (!source.content) throw new Error("Airflow has no code for this DAG.");
  return source.content;
}
