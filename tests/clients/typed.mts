// A client on the types that openapi-typescript makes of the OpenAPI document. Each wrong use must fail to compile.

import createClient from "openapi-fetch";
import type { components, paths } from "./generated/api.js";

type Schemas = components["schemas"];

const api = createClient<paths>({ baseUrl: String(process.argv[2]) });

function describe(change: Schemas["ChangeData"]): string {
  if (change.kind === "payment" && change.row) {
    const cents: number | null = change.row.amount_captured;
    const reached: Schemas["payment.state"][] = change.first_reached;
    // @ts-expect-error: only a subscription has a plan.
    change.row.plan_id;
    // @ts-expect-error: metadata is in `current`.
    change.row.metadata;
    // @ts-expect-error: that is a checkout's state.
    change.state === "paid";
    return `${cents} ${reached.at(-1)} ${JSON.stringify(change.current?.metadata)}`;
  }
  if (change.kind === "subscription") {
    const before: Schemas["subscription.state"] | null | undefined = change.previous?.state;
    return `${before} to ${change.row?.state}`;
  }
  if (change.kind === "parcels") {
    const state: "placed" | "shipped" | null | undefined = change.state;
    return `${state} ${JSON.stringify(change.current)}`;
  }
  return change.kind;
}

export function wordsIn(note: Schemas["notes"]): number {
  return note.words ?? 0;
}

export function waitForNoSuchState(): Promise<unknown> {
  // @ts-expect-error: a payment is never shipped.
  return api.GET("/v1/payments", { params: { query: { wait_for: "shipped" } } });
}

const feed = await api.GET("/v1/changes", { params: { query: { include: "metadata" } } });
if (typeof feed.data === "object") {
  console.log(feed.data.data.map((change) => describe(change.data)).join("\n"));
}

const query = { metadata: { user_id: "42" }, state: "active,past_due" };
for (const row of (await api.GET("/v1/subscriptions", { params: { query } })).data?.data ?? []) {
  const path = { source: row.source, id: row.id };
  const history = await api.GET("/v1/subscriptions/{source}/{id}/history", { params: { path } });
  const states: Schemas["subscription.state"][] = history.data?.transitions.map((step) => step.state) ?? [];
  console.log(row.items?.[0]?.price_id, states.join());
}
