import { createContext } from "preact";
import { useContext, useLayoutEffect, useState } from "preact/hooks";
import { messageOf, type Query, type Reply, type RequestName, requestKey } from "../source/source";
import type { AskOptions, Store } from "./store";

export const StoreContext = createContext<Store | null>(null);

export function useStore(): Store {
  const store = useContext(StoreContext);
  if (!store) throw new Error("This component must be inside the widget.");
  return store;
}

export interface Asked<Value> {
  /** While a new query loads, this is still the reply to the one before, so that nothing flickers. */
  reply?: Value;
  error?: string;
  loading: boolean;
}

/** Asks whenever the query or the graph changes. A null query asks nothing. */
export function useReply<Name extends RequestName>(
  name: Name,
  query: Query<Name> | null,
  how: AskOptions = {},
): Asked<Reply<Name>> {
  const store = useStore();
  const key = query && `${store.generation.value} ${how.revision}${requestKey(name, query)}`;
  const [answer, setAnswer] = useState<{ key: string | null; reply?: Reply<Name>; error?: string }>({ key: null });

  useLayoutEffect(() => {
    if (!query) return;
    let current = true;
    store.ask(name, query, how).then(
      (reply) => current && setAnswer({ key, reply }),
      (error) => current && setAnswer({ key, error: messageOf(error) }),
    );
    return () => {
      current = false;
    };
  }, [key]);

  if (!query) return { loading: false };
  return answer.key === key ? { ...answer, loading: false } : { reply: answer.reply, loading: true };
}
