// The shapes of what the server sends. Times are milliseconds since 1970.

/**
 * @typedef {[lat: number, lon: number]} LatLon
 * @typedef {[west: number, south: number, east: number, north: number]} Box West beyond east crosses the antimeridian.
 * @typedef {Record<string, unknown>} Fields
 * @typedef {{type: string, at: number, event: Fields}} Result
 */

/**
 * @typedef {{type: string, coordinates?: unknown, geometries?: GeoJson[], features?: GeoJson[],
 *   geometry?: GeoJson | null, properties?: Fields | null, planar?: boolean, radius?: number}} GeoJson
 */

/**
 * @typedef {{user: string, may_change: boolean, version: string, tiles: string | null, attribution: string | null,
 *   has_backdrop: boolean, has_floor_plan: boolean}} Session
 */

/**
 * @typedef {{id: string, lat: number, lon: number, heading?: number | null, trail?: LatLon[]}} MobileNode
 * @typedef {{cell: number, cells: [lat: number, lon: number, count: number][]}} Density
 * @typedef {{type: string, at: number, fields: Fields}} Mark A result, or one of the events that it lists.
 * @typedef {{owner: string, box: Box}} Slice
 * @typedef {{at: number | null, present: number | null, total: number, in_view: number, extent: Box | null,
 *   nodes: MobileNode[], density: Density | null, marks: Mark[], slices: Slice[] | null, missing: string[]}} Scene
 */

/**
 * @typedef {{types: {type: string, first: number, last: number, events: number, bytes: number}[]}} Stock
 * @typedef {{total: number, points: [at: number, lat: number, lon: number][], missing: string[]}} Track
 * @typedef {{inputs: number, results: number, at: number | null}} Tally
 */

/**
 * @typedef {Fields & {id: string, ts: number, lat: number, lon: number}} Report
 * @typedef {{at: number | null, total: number, positions: Report[]}} Positions
 * @typedef {{report: Report, trail: LatLon[], connected: boolean | null, gateway: string | null,
 *   groups: string[]}} NodeState
 * @typedef {{name: string, recipients: number | null, delivered: number, expired: number,
 *   refusal: string | null}} Outcome
 */

/**
 * @typedef {{name: string, kind: "input" | "system" | "table" | "derived", is_output: boolean,
 *   fields: {name: string, type: string}[], rate: number | null}} Stream
 * @typedef {{name: string, network: string, file: string, reads: string[], writes: string[], slicing: string,
 *   slices: number, nodes: string[], load: number | null, lag_ms: number | null, errors: string[]}} Agent
 * @typedef {{version: string | null, streams: Stream[], agents: Agent[]}} Network
 */

/**
 * @typedef {Fields & {name: string, fault?: string | null}} Member
 * @typedef {{gateways: Member[], nodes: Member[], balancers: Member[], couriers: Member[], tables: Member[],
 *   sinks: Member[], sources: Member[], missing_gateways: {name: string, sealed_at: number | null}[],
 *   flaws: {from: number, text: string}[], pins: {streams: string[], nodes: string[], alive: string[]}[],
 *   rules: {version: string, since: number, next: string | null, previous: string | null} | null}} Status
 * @typedef {{at: number, user: string, address: string, action: string, detail: string, failure?: string | null}} Change
 */

/**
 * @typedef {{path: string, text: string, in_library: boolean}} RuleFile
 * @typedef {{base: string, running: string | null, is_deployed: boolean, networks: string[], available: string[],
 *   files: RuleFile[]}} Rules
 * @typedef {{severity: "error" | "warning", message: string, help: string | null, file: string | null,
 *   line: number | null, column: number | null, end_line: number | null, end_column: number | null}} Diagnostic
 * @typedef {{ok: boolean, diagnostics: Diagnostic[]}} Check
 * @typedef {Check & {inputs: number, from: number | null, to: number | null, counts: Record<string, number>,
 *   events: Result[], is_truncated: boolean, errors: string[]}} Trial
 */

export {};
