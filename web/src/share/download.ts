export function download(filename: string, content: Blob) {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
