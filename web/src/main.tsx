import "@fontsource-variable/inter/wght.css";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/parts.css";
import "./styles/code.css";
import "./styles/chart.css";
import "./styles/states.css";
import "./styles/pages.css";
import "./styles/browsing.css";
import "./styles/print.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { client } from "./api";
import { followTheme } from "./theme";

followTheme();
createRoot(document.getElementById("app") as HTMLElement).render(
  <QueryClientProvider client={client}>
    <App />
  </QueryClientProvider>,
);
