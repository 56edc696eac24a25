import { useMutation } from "@tanstack/react-query";
import { LockKeyhole } from "lucide-react";
import { airflowHome, isInAirflow } from "../airflow";
import { client, request, wasLoggedOut } from "../api";
import { OutLink } from "../components/links";
import { Empty, Refusal } from "../components/states";
import logo from "../logo.svg";

export function Login() {
  const login = useMutation({
    mutationFn: (token: string) => request("POST", "session", { token }),
    onSuccess: () => client.resetQueries(),
  });
  if (isInAirflow) {
    return (
      <Empty title="Log in to Airflow to see lineage" icon={LockKeyhole}>
        <OutLink to={airflowHome}>Open Airflow</OutLink>
      </Empty>
    );
  }
  return (
    <form className="login" action={(form) => login.mutate(String(form.get("token")).trim())}>
      <title>Log in · Contrail</title>
      <img src={logo} alt="" width={40} height={40} />
      <h1>Log in to Contrail</h1>
      {wasLoggedOut && <p role="status">Your login has ended: its token was revoked, or has expired.</p>}
      <label>
        Token
        {/* biome-ignore lint/a11y/noAutofocus: it is all that the page has */}
        <input autoFocus name="token" type="password" autoComplete="current-password" required />
      </label>
      <Refusal of={login.error} />
      <button type="submit" className="primary" disabled={login.isPending}>
        Log in
      </button>
      <p className="quiet">
        No token? An admin makes one with <code>contrail token create</code>
      </p>
    </form>
  );
}
