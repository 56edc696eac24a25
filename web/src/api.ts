import { keepPreviousData, QueryCache, QueryClient, useMutation, useQuery } from "@tanstack/react-query";
import type { Answers, ChangeResults, Changes, Questions, Session } from "./answers";

export class ApiError extends Error {
  constructor(
    /** 0 where the server could not be reached. */
    readonly status: number,
    message: string,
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
  queryCache: new QueryCache({
    onError(error, query) {
      if (statusOf(error) === 401 && query.queryKey[0] !== "session")
        void client.resetQueries({ queryKey: ["session"] });
    },
  }),
});

/** The address is relative, so that the app also works below Airflow's prefix. */
export async function request<Reply>(
  method: string,
  path: string,
  body?: object,
  signal?: AbortSignal,
): Promise<Reply> {
  const options = { method, signal, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/contrail/v1/${path}`, options).catch(() => {
    throw new ApiError(0, "The server does not answer.");
  });
  const reply = await response.json().catch(() => null);
  if (!response.ok) throw new ApiError(response.status, reply?.message ?? `The server answered ${response.status}.`);
  return reply;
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
