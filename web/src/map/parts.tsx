/** What each kind of box on the map is called, and where it leads. */

import { ChartColumnBig, Database, Play, Workflow } from "lucide-react";
import type { MapNode } from "../answers";
import { counted, shortPlace } from "../format";
import { address } from "../route";

export const isSystem = (node: MapNode) => node.kind === "source" || node.kind === "destination";
export const isPipeline = (node: MapNode) => node.kind === "dag" || node.kind === "job";

export const nameOf = (node: MapNode) => (isSystem(node) ? shortPlace(node) : node.name);

export function captionOf(node: MapNode) {
  if (isSystem(node)) return `${node.kind === "source" ? "Gives" : "Gets"} ${counted(node.size, "dataset")}`;
  if (node.kind === "dag") return counted(node.size, "task");
  if (node.kind === "dashboards") return counted(node.size, "dashboard");
  return node.kind === "job" ? "Job" : "Dashboard";
}

export function pageOf(node: MapNode) {
  if (node.job) return address(["job", node.job]);
  if (isSystem(node)) return address(["browse"], { namespace: node.namespace });
  return address(["browse"], node.kind === "dag" ? { kind: "task", dag: node.name } : { kind: "dashboard" });
}

export const mapAround = (node: MapNode) =>
  address(["map"], node.kind === "dag" ? { dag: node.name } : { id: node.job });

export function PartIcon({ node }: { node: MapNode }) {
  if (isSystem(node)) return <Database className="of-dataset" />;
  if (!isPipeline(node)) return <ChartColumnBig className="of-consumer" />;
  return node.kind === "dag" ? <Workflow className="of-job" /> : <Play className="of-job" />;
}
