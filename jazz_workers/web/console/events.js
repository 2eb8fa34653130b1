// Reading a run's events.

import { noReply, parseJson, request } from "./api.js";
import { poll } from "./polling.js";

/** The server sends a comment every 15 s, so a stream that is silent for this long has died unnoticed. */
const SILENCE_MS = 40_000;

/** Passes each of a run's events to `onEvents` once, however often its stream is opened. */
export class EventReader {
  #runId;
  #onEvents;
  #cursor;

  constructor(runId, onEvents) {
    this.#runId = runId;
    this.#onEvents = onEvents;
  }

  /** Read until the signal aborts, also past the run's end, since it may be resumed. `onGone` hears of its deletion. */
  follow(signal, onGone) {
    return poll(signal, async (allIsWell) => {
      // A hidden tab holds no stream, because a browser allows six connections to a server for all its tabs together.
      await this.read(signal, { follow: !document.hidden, onOpen: allIsWell }).catch((error) => {
        if (error.status !== 404) throw error;
        onGone?.();
      });
      return true;
    });
  }

  /** Read the events that there are. With `follow`, go on until the run has finished or the tab is hidden. */
  async read(signal, { follow = false, onOpen } = {}) {
    const over = new AbortController();
    const stop = () => over.abort();
    let silence = setTimeout(stop, SILENCE_MS);
    document.addEventListener("visibilitychange", () => follow && stop(), { signal: over.signal });
    try {
      const headers = this.#cursor ? { "Last-Event-ID": this.#cursor } : {};
      const options = { headers, signal: AbortSignal.any([signal, over.signal]) };
      const response = await request(`runs/${this.#runId}/events?deltas=true&follow=${follow}`, options);
      onOpen?.();
      if (response.status === 204) return;
      for await (const lines of linesOf(response)) {
        clearTimeout(silence);
        silence = setTimeout(stop, SILENCE_MS);
        const events = lines.filter((line) => line.startsWith("data:")).map((line) => parseJson(line.slice(5)));
        this.#cursor = events.at(-1)?.cursor ?? this.#cursor;
        if (events.length) this.#onEvents(events);
      }
    } catch (error) {
      if (!(follow && document.hidden)) throw error;
    } finally {
      clearTimeout(silence);
      stop();
    }
  }
}

/** Yield the whole lines of each piece of a response as it arrives. */
async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { done, value } = await reader.read().catch(noReply);
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    yield lines;
  }
}
