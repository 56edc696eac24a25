import { keepPreviousData, MutationCache, QueryCache, QueryClient, useMutation, useQuery } from "@tanstack/react-query";
import type { Answers, ChangeResults, Changes, Questions, Session } from "./answers";

export class ApiError extends Error {
  constructor(
    /** 0 where the server could not be reached. */
    readonly status: number,
    message: string,
    /** As in `DELETE session`. */
    readonly request: string,
  ) {
    super(message);
  }
}

export const statusOf = (error: unknown) => (error instanceof ApiError ? error.status : undefined);

export const client: QueryClient = new QueryClient({
  defaultOptions: {
    queries: {
      staleTime: 10_000,
      networkMode: "always",
      retry: (count, error) => count < 1 && [0, 503].includes(statusOf(error) ?? -1),
    },
    mutations: { networkMode: "always" },
  },
  queryCache: new QueryCache({ onError: (error, query) => query.queryKey[0] === "session" || checkLogin(error) }),
  mutationCache: new MutationCache({ onError: checkLogin }),
});

/** Whether a login ended while the app was open. */
export let wasLoggedOut = false;

/** Once a token is revoked or has expired, the login page takes the place of the app. */
function checkLogin(error: Error) {
  if (statusOf(error) !== 401 || !client.getQueryData(["session"])) return;
  wasLoggedOut = true;
  void client.resetQueries({ queryKey: ["session"] });
}

/** The server's validator ends its messages with the argument's path, as in "Expected `float` > 0.0 - at `$.days`". */
function inPlainWords(message: string) {
  const argument = /- at `\$\.(\w+)[^`]*`$/.exec(message)?.[1];
  return argument ? `The value given for “${argument.replaceAll("_", " ")}” is not valid.` : message;
}

/** The address is relative, so that the app also works below Airflow's prefix. */
export async function request<Reply>(
  method: string,
  path: string,
  body?: object,
  signal?: AbortSignal,
): Promise<Reply> {
  const options = { method, signal, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/contrail/v1/${path}`, options).catch(() => {
    throw new ApiError(0, "The server does not answer.", `${method} ${path}`);
  });
  const reply = await response.json().catch(() => null);
  if (response.ok) return reply;
  const message = inPlainWords(reply?.message ?? `The server answered ${response.status}.`);
  throw new ApiError(response.status, message, `${method} ${path}`);
}

export const ask = <Name extends keyof Questions>(name: Name, given: Questions[Name], signal?: AbortSignal) =>
  request<Answers[Name]>("POST", `ask/${name}`, given, signal);

const change = <Name extends keyof Changes>(name: Name, given: Changes[Name]) =>
  request<ChangeResults[Name]>("POST", `change/${name}`, given);

type Options = { enabled?: boolean; keepLast?: boolean; refetchInterval?: number };

export function useAnswer<Name extends keyof Questions>(name: Name, given: Questions[Name], options: Options = {}) {
  const { keepLast, ...rest } = options;
  return useQuery({
    queryKey: ["ask", name, given],
    queryFn: ({ signal }) => ask(name, given, signal),
    placeholderData: keepLast ? keepPreviousData : undefined,
    ...rest,
  });
}

export const useSession = () =>
  useQuery({ queryKey: ["session"], queryFn: () => request<Session>("GET", "session"), retryOnMount: false });

export const useTagging = () =>
  useMutation({
    mutationFn: ({ remove, ...given }: Changes["tag"] & { remove?: boolean }) =>
      change(remove ? "untag" : "tag", given),
    onSuccess: () => client.invalidateQueries({ queryKey: ["ask"] }),
  });
