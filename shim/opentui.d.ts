// The parts that views.ts uses of the modules which OpenCode's terminal interface supplies.
declare module "@opentui/solid" {
  export function createElement(tag: string): object
  export function spread(node: object, properties: object, skipChildren: boolean): void
  export function insert(node: object, children: unknown): void
}

declare module "solid-js" {
  export function createSignal<Value>(value: Value): [() => Value, (value: Value) => void]
  export function createEffect(run: () => void): void
  export function onCleanup(run: () => void): void
}
