import { Contrast, LogOut } from "lucide-react";
import { lazy, Suspense, useEffect, useRef } from "react";
import { hostPage } from "./airflow";
import type { Questions, Session } from "./answers";
import { client, request, statusOf, useSession } from "./api";
import { Search } from "./components/Search";
import { Empty, Failure, Guarded, Waiting } from "./components/states";
import logo from "./logo.svg";
import { Browse, jobKindIn } from "./pages/Browse";
import { Coverage } from "./pages/Coverage";
import { FromAirflow } from "./pages/FromAirflow";
import { Home } from "./pages/Home";
import { Incidents } from "./pages/Incidents";
import { Login } from "./pages/Login";
import { PersonalData } from "./pages/PersonalData";
import { PickDataset } from "./pages/PickDataset";
import { Subject } from "./pages/Subject";
import { Unused } from "./pages/Unused";
import { type Route, useRoute } from "./route";
import { CopyLink, SaveMenu } from "./share/Share";
import { toggleTheme } from "./theme";

const MapPage = lazy(() => import("./map/MapPage"));

const SECTIONS = {
  "": "Overview",
  map: "Map",
  browse: "Browse",
  incidents: "Incidents",
  impact: "Impact",
  why: "Root cause",
  pii: "Personal data",
  unused: "Unused",
  coverage: "Coverage",
};
/** The views that are named after their question. */
const ANSWERS = ["map", "incidents", "impact", "why", "pii", "unused", "coverage"] as const;

export function App() {
  const session = useSession();
  const route = useRoute();
  const main = useRef<HTMLElement>(null);
  const path = route.parts.join("/");
  // As on a new page: a keyboard or a screen reader starts again at its top.
  // biome-ignore lint/correctness/useExhaustiveDependencies: it runs for each new path
  useEffect(() => {
    main.current?.scrollTo(0, 0);
    if (document.hasFocus() && !main.current?.contains(document.activeElement)) main.current?.focus();
  }, [path]);

  if (statusOf(session.error) === 401) return <Login />;
  if (!session.data) return session.error && <Failure error={session.error} retry={session.refetch} />;
  return (
    <div className="shell">
      <TopBar session={session.data} route={route} />
      <main ref={main} tabIndex={-1}>
        <Guarded key={route.parts.slice(0, 2).join("/")}>
          <Suspense fallback={<Waiting />}>
            <Page route={route} />
          </Suspense>
        </Guarded>
      </main>
    </div>
  );
}

function Page({ route: { parts, query } }: { route: Route }) {
  const [section = "", id, tab] = parts;
  if ((section === "dataset" || section === "job") && id) return <Subject id={id} tab={tab} query={query} />;
  if (section === "impact" || section === "why") return <PickDataset question={section} />;
  if (section === "map") return <MapPage query={query} />;
  if (section === "browse") return <Browse query={query} />;
  if (section === "incidents") return <Incidents query={query} />;
  if (section === "coverage") return <Coverage query={query} />;
  if (section === "pii") return <PersonalData query={query} />;
  if (section === "unused") return <Unused query={query} />;
  if (section === "airflow") return <FromAirflow query={query} />;
  if (section === "") return <Home />;
  return (
    <Empty title="There is no such page">
      <p>The address may be mistyped or cut short.</p>
      <a href="#/">Go to the overview</a>
    </Empty>
  );
}

function questionOf(view: string, query: URLSearchParams): keyof Questions | undefined {
  if (view === "") return "overview";
  if (view === "browse") return jobKindIn(query) ? "list_jobs" : "list_datasets";
  return ANSWERS.find((name) => name === view);
}

function TopBar({ session, route }: { session: Session; route: Route }) {
  const [section = "", , tab = ""] = route.parts;
  const current = section === "dataset" && tab ? tab : section;
  const logOut = () => request("DELETE", "session").then(() => client.resetQueries());
  return (
    <header className="top">
      {!hostPage && (
        <a className="brand" href="#/">
          <img src={logo} alt="" width={24} height={24} />
          Contrail
        </a>
      )}
      <nav aria-label="Questions">
        {Object.entries(SECTIONS).map(([key, label]) => (
          <a key={key} href={`#/${key}`} aria-current={key === current ? "page" : undefined}>
            {label}
          </a>
        ))}
      </nav>
      <Search label="Search datasets, columns and jobs" isGlobal />
      <CopyLink />
      <SaveMenu question={questionOf(current, route.query)} />
      {!hostPage && (
        <button type="button" className="icon" onClick={toggleTheme} aria-label="Switch theme" title="Switch theme">
          <Contrast />
        </button>
      )}
      {session.may_log_out && (
        <button type="button" className="icon" onClick={logOut} aria-label="Log out" title={`Log out ${session.name}`}>
          <LogOut />
        </button>
      )}
    </header>
  );
}
