import { Workflow } from "lucide-react";
import { useEffect } from "react";
import { statusOf, useAnswer } from "../api";
import { Answered, Empty, Waiting } from "../components/states";
import { address, go } from "../route";

/** Where Airflow's links from a DAG or a task land. */
export function FromAirflow({ query }: { query: URLSearchParams }) {
  const [dag, task] = [query.get("dag") ?? "", query.get("task")];
  const found = useAnswer("airflow_job", { dag, task });
  const at = query.get("at");
  const id = found.data?.id;
  useEffect(() => {
    if (id) go(address(["job", id], { at }), { replace: true });
  }, [id, at]);
  if (statusOf(found.error) === 404) {
    return (
      <Empty title={`No lineage for ${task ?? dag} yet`} icon={Workflow}>
        <p>It appears here once the {task ? "task" : "DAG"} has run.</p>
      </Empty>
    );
  }
  return <Answered to={found}>{() => <Waiting />}</Answered>;
}
