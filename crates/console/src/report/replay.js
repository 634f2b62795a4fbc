// Starts a report.

/** @import { Result } from "../../page/types.js" */
/** @import { Data } from "./recording.js" */
import { element, h, nothing, patch } from "../../page/dom.js";
import { count, counted } from "../../page/format.js";
import { MapView } from "../../page/map.js";
import { marksOf } from "../../page/places.js";
import { Player } from "./player.js";
import { placesIn, Recording } from "./recording.js";
import { ResultList } from "./result-list.js";

/** @type {Data} */
const data = JSON.parse(element("data", HTMLScriptElement).text);
const recording = new Recording(data);
const map = new MapView(element("map", HTMLElement), ["nodes", "names", "trails", "clusters", "results"]);
const list = new ResultList(recording.results, locate);
const player = new Player(recording, (time) => {
  const scene = recording.scene(time);
  map.show(scene);
  map.legend.note("nodes", `${count(scene.nodes.length)} of ${count(recording.tracks.size)}`);
  list.keepTo(time);
});

/**
 * Goes to a result's time, and to its place or else to that of the node which it names.
 * @param {Result} result
 */
function locate(result) {
  list.keepTo(result.at, true);
  player.seek(result.at);
  const track = typeof result.event.id === "string" && recording.tracks.get(result.event.id);
  const node = track ? recording.node(track, result.at, 1) : null;
  map.chosen = node?.id ?? null;
  map.fit(map.boxOf(marksOf(result)));
}

/** A time with something to see: that of a middling result among those with the most places, or of the middle fix. */
function opening() {
  const places = recording.results.map((result) => placesIn(result).length);
  const most = places.reduce((most, some) => Math.max(most, some), 1);
  const richest = recording.results.filter((_, n) => places[n] === most);
  const { fixTimes, results } = recording;
  return richest[richest.length >> 1]?.at ?? fixTimes[fixTimes.length >> 1] ?? results[0]?.at ?? 0;
}

document.title = `${data.title} · Throng`;
patch(element("title", HTMLElement), data.title);
patch(element("totals", HTMLElement), `${counted(data.reports, "position")} · ${counted(data.events, "result")}`);
patch(element("notes", HTMLElement), ...data.notes.map((note) => h("p", {}, note)));
map.extent = recording.extent();
patch(element("notice", HTMLElement), !map.extent && nothing("Nothing in this replay has a position"));
map.fit(map.extent);
player.seek(opening());
