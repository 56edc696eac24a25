import { Contrast, LogOut } from "lucide-react";
import { useEffect, useRef } from "react";
import { hostPage } from "./airflow";
import type { Session } from "./answers";
import { client, request, statusOf, useSession } from "./api";
import { Search } from "./components/Search";
import { Empty, Failure, Guarded } from "./components/states";
import logo from "./logo.svg";
import { FromAirflow } from "./pages/FromAirflow";
import { Home } from "./pages/Home";
import { Login } from "./pages/Login";
import { PersonalData } from "./pages/PersonalData";
import { PickDataset } from "./pages/PickDataset";
import { Subject } from "./pages/Subject";
import { Unused } from "./pages/Unused";
import { type Route, useRoute } from "./route";
import { toggleTheme } from "./theme";

const SECTIONS = { "": "Overview", impact: "Impact", why: "Root cause", pii: "Personal data", unused: "Unused" };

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
          <Page route={route} />
        </Guarded>
      </main>
    </div>
  );
}

function Page({ route: { parts, query } }: { route: Route }) {
  const [section = "", id, tab] = parts;
  if ((section === "dataset" || section === "job") && id) return <Subject id={id} tab={tab} query={query} />;
  if (section === "impact" || section === "why") return <PickDataset question={section} />;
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
