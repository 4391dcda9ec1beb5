export function unzip(bytes: BlobPart): Promise<ArrayBuffer> {
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).arrayBuffer();
}

export async function importZipped(bytes: BlobPart): Promise<typeof import("./bundle")> {
  const url = URL.createObjectURL(new Blob([await unzip(bytes)], { type: "text/javascript" }));
  return import(url).finally(() => URL.revokeObjectURL(url));
}
