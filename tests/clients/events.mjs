// Follows the feed at a URL with npm's EventSource, and prints what it hears.

import { EventSource } from "eventsource";

const feed = new EventSource(String(process.argv[2]));
feed.onopen = () => console.log("open");
feed.onerror = () => console.log(feed.readyState === feed.CLOSED ? "gave up" : "lost");
/** @param {{ data: string }} event */
feed.onmessage = (event) => console.log(JSON.parse(event.data).subject);
