import { pdfOf, pictureOf } from '../../../../test/support/documents';
import { read } from '../../../../test/support/read-document';

const textOf = async (...file: Parameters<typeof read>) => (await read(...file)).text;

describe('CSV', () => {
  const ROWS = Array.from({ length: 120 }, (_, at) => [`SKU-${at}`, '1,50', `${at}`, 'in "days"']);
  const csv = (delimiter: string) =>
    [['sku', 'price', 'stock', 'lead_days'], ...ROWS]
      .map((row) =>
        row
          .map((cell) => (cell.includes(delimiter) || cell.includes('"') ? `"${cell.replaceAll('"', '""')}"` : cell))
          .join(delimiter),
      )
      .join('\r\n');

  it.each([
    ['semicolons', csv(';')],
    ['commas', csv(',')],
    ['tabs', csv('\t')],
    ['a space after each comma', csv(',').replace(/,(?!50)/g, ', ')],
    ['a declared delimiter', `sep=|\n${csv('|')}`],
    ['title rows', `Prices, by the piece\nExported;2025-01-31\n\n${csv(';')}`],
    ['blank rows', csv(';').replaceAll('\r\n', '\r\n;;;\r\n')],
  ])('with %s gives each row its header', async (_, content) => {
    const { chunks } = await read('a.csv', content, { type: 'application/vnd.ms-excel' });
    const { text } = chunks.find((chunk) => chunk.text.includes('SKU-99 '))!;
    expect(text).toMatch(/^\| sku \| price \| stock \| lead_days \|\n/);
    expect(text).toContain('| SKU-99 | 1,50 | 99 | in "days" |');
  });

  it('keeps the empty cells between tabs', async () => {
    expect(await textOf('a.tsv', 'a\tb\tc\n1\t2\t3\n\t\t4')).toContain('|  |  | 4 |');
  });

  it.each([',', ';', '\t'])('with %j refuses a quote that is never closed', async (delimiter) => {
    const content = 'name,note\na,"open\nb,fine'.replaceAll(',', delimiter);
    await expect(read('a.csv', content)).rejects.toThrow('Quote Not Closed');
  });

  it('keeps the decimal commas of a lone column', async () => {
    expect(await textOf('a.csv', 'Preis\r\n1,50\r\n3\r\n1.200,75 €\r\n')).toBe(
      '| Preis |\n| --- |\n| 1,50 |\n| 3 |\n| 1.200,75 € |',
    );
  });

  it('says so where a second table cannot be told from more rows', async () => {
    const { warnings } = await read('a.csv', 'name,team\nKim,sales\n\nroom,use\nOak,meetings');
    expect(warnings).toEqual([expect.stringContaining('more of the table above')]);
  });

  it('tells a second table from more rows of the first', async () => {
    expect(await textOf('a.csv', 'part,min,max\nseal,1,2\n\nring,3,4\n\nStaff\nname,age,room\nKim,30,7')).toBe(
      '| part | min | max |\n| --- | --- | --- |\n| seal | 1 | 2 |\n| ring | 3 | 4 |\n\nStaff\n\n| name | age | room |\n| --- | --- | --- |\n| Kim | 30 | 7 |',
    );
  });
});

describe('formatting that carries meaning', () => {
  it.each([
    [
      'a.md',
      'See [the form](https://hr.example/leave), [above](#top) or <https://x.test/>.',
      'See the form (https://hr.example/leave), above or https://x.test/.',
    ],
    ['a.md', '- [x] Signed\n- [ ] Paid', '- ☒ Signed\n\n- ☐ Paid'],
    ['a.md', '需要3~5天或7~9天', '需要3~5天或7~9天'],
    ['a.md', '---\nTitle: Care: pumps\n---\nOil.', 'Oil.'],
    [
      'a.html',
      '10<sup>6</sup> cycles, 10<sup>-</sup><sup>3</sup> m, H<sub>2</sub>O, 1<sup>st</sup>',
      '10^6 cycles, 10^-3 m, H_2O, 1st',
    ],
    ['a.html', '<ol type=a start=2><li>Two<li value=5>Five</ol>', 'b. Two\n\ne. Five'],
    ['a.md', '1. Pump\n   1. Oil\n   2. Seal\n2. Valve', '1. Pump\n\n  1. Oil\n\n  2. Seal\n\n2. Valve'],
    ['a.html', '<math><mfrac><mn>1</mn><msup><mi>x</mi><mn>2</mn></msup></mfrac></math>', '(1/(x^2))'],
    ['a.xhtml', '<html><head><title/></head><body>Text</body></html>', 'Text'],
  ])('is kept from %s: %s', async (id, content, text) => {
    expect(await read(id, content)).toMatchObject({ text, warnings: [] });
  });

  it.each([
    ['a.md', 'Pay in ~~60~~ 30 days.'],
    ['a.html', 'Pay in <span style="text-decoration: line-through">60</span> <del>45</del> 30 days.'],
    ['a.pdf', pdfOf([{ texts: [{ text: 'Pay in 60 30 days.' }], strokes: '80.5 735 m 92 735 l S' }])],
  ])('struck-out text is left out of %s, with a warning', async (id, content) => {
    expect(await read(id, content)).toMatchObject({
      text: 'Pay in 30 days.',
      warnings: [expect.stringContaining('Struck-out')],
    });
  });

  it("is kept from a PDF's raised type, links and filled form", async () => {
    const texts = [
      { text: 'Lasts 10' },
      { text: '6', x: 88, y: 56, size: 7 },
      { text: 'cycles.', x: 95 },
      { text: 'Name:', y: 200 },
      { text: 'the form', y: 300 },
    ];
    const annotations =
      '<</Subtype/Widget/FT/Tx/T(name)/V(Kim)/Rect[85 590 200 604]>> <</Subtype/Link/Rect[48 490 90 502]/A<</S/URI/URI(https://hr.example/leave)>>>>';
    const text = await textOf('a.pdf', pdfOf([{ texts, annotations }]));
    expect(text).toBe('Lasts 10^6 cycles.\n\nName: Kim\n\nthe form\n\nthe form (https://hr.example/leave)');
  });
});

describe('Markdown', () => {
  it.each([
    'Add a <script> tag, or <script src="a.js">, if x<y holds.',
    '<script> tags go last.',
    '<table> is the name of a table.',
    '<s>',
    'Put links in a <nav>, a <footer> or an <iframe>.',
    'It returns Result<S> or a <style>.',
    'Run cp <source> <dest>, then DROP TABLE <table>.',
    'The box is 10*20*30 cm or 1m*2m*3m, and holds 2**10 or 2**20 beads.',
  ])('keeps "%s" as it is written, and all that follows', async (line) => {
    expect(await read('a.md', `${line}\n\n## Next\n\nMore.`)).toMatchObject({
      text: `${line}\n\nNext\n\nMore.`,
      warnings: [],
    });
  });

  it.each([
    ['A <script> runs.\n\n<script>\nrun();\n</script>\n\nEnd.', 'A <script> runs.\n\nEnd.'],
    [
      '<script> goes last.\n\n## Next\n\nEnd it with `</script>`.',
      '<script> goes last.\n\nNext\n\nEnd it with </script>.',
    ],
    ['<nav>标签在前。\n\n```\n</nav>\n```', '<nav>标签在前。\n\n```\n</nav>\n```'],
    ['<h1>Kettles<h1>', 'Kettles'],
    ['<script>let a;\n\nrun(a);\n</script>\n\nEnd.', 'End.'],
    ['<center>\n\n<b>Kettles</b>\n\n<details><summary>Why?</summary>\n\nSo.', 'Kettles\n\nWhy?\n\nSo.'],
    ['<table>\n<tr><td>a<td>b\n<tr><td>1<td>2', '| a | b |\n| --- | --- |\n| 1 | 2 |'],
    ['<iframe src="https://video.example/1" />\n\nEnd.', 'End.'],
    ['<details><summary>Why?</summary>\n\nSo.\n\n</details>', 'Why?\n\nSo.'],
    ['<div align="center">\n\n<a name="top">One<br>two', 'One\ntwo'],
    ['<!-- A <nav> -->\n\n<ul><li>One<li>Two</ul>', '- One\n\n- Two'],
    ['Up to **30** days, 约**30**天, <b>x</b> &amp; `<nav>`', 'Up to 30 days, 约30天, x & <nav>'],
  ])('still reads the markup of %j', async (content, text) => {
    expect(await textOf('a.md', content)).toBe(text);
  });
});

it("keeps the buttons of a page that are its questions and its columns' names", async () => {
  const { text, chunks } = await read(
    'a.html',
    `<button aria-expanded=false aria-haspopup=menu>Account</button>
     <button aria-expanded=false>Do you ship abroad?</button><div>Yes.</div>
     <h2><button>How do I return it?</button><button>#</button></h2><div>By post.</div><button>Buy</button>
     <table><tr><th><button>Zone</button><th><button>Fee</button><tr><td>EU<td>5<button>Edit</button></table>`,
  );
  expect(text).toBe(
    'Do you ship abroad?\n\nYes.\n\nHow do I return it?\n\nBy post.\n\n| Zone | Fee |\n| --- | --- |\n| EU | 5 |',
  );
  expect(chunks[1]!.heading).toBe('How do I return it?');
});

it('keeps the buttons beside a heading or a word out of it', async () => {
  const page = `<h1><b>Kettles</b><span><button>Copy link</button></span></h1>
    <p>The fee<button aria-expanded=false>More</button>is 5.</p>
    <table><tr><th>Zone<button>Sort</button><th>Fee<tr><td>EU<td>5</table>`;
  expect(await textOf('a.html', page)).toBe(
    'Kettles\n\nThe fee More is 5.\n\n| Zone | Fee |\n| --- | --- |\n| EU | 5 |',
  );
});

it('gives each value of a JSON file its path, and records a table', async () => {
  const json =
    '{"shop": {"name": "North", "staff": [{"id": 1, "tags": ["a", "b"]}, {"id": 7301234567890123457, "away": true}]}}';
  expect(await textOf('a', json, { type: 'application/json' })).toBe(
    'shop.name: North\n\nshop.staff:\n\n| id | tags | away |\n| --- | --- | --- |\n| 1 | a, b |  |\n| 7301234567890123457 |  | true |',
  );
});

it('reads an e-mail with its attachments, and names those that it cannot', async () => {
  const part = (name: string, content: string) =>
    `--b\r\nContent-Type: application/octet-stream\r\nContent-Disposition: attachment; filename="${name}"\r\n\r\n${content}\r\n`;
  const mail = `Subject: =?iso-8859-1?q?Caf=E9?=\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\nContent-Type: text/plain; charset=iso-8859-1\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\nCr=E8me\r\n${part('prices.csv', 'a,b\r\n1,2')}${part('plan.dwg', 'x')}--b--`;
  expect(await read('a.eml', mail)).toMatchObject({
    title: 'Café',
    text: 'Subject: Café\n\nCrème\n\nAttachment: prices.csv\n\n| a | b |\n| --- | --- |\n| 1 | 2 |',
    warnings: [expect.stringContaining('"plan.dwg" was left out')],
  });
});

it('reads an e-mail that was saved with a byte order mark', async () => {
  expect(await textOf('a.eml', '\ufeffFrom: kim@shop.example\r\nSubject: Hi\r\n\r\nCrème')).toBe(
    'From: kim@shop.example\nSubject: Hi\n\nCrème',
  );
});

it("knows an attachment by its name where its type is a mail program's own", async () => {
  const mail = `Subject: Hi\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\n--b\r\nContent-Type: text/comma-separated-values; name=prices.csv\r\n\r\na,b\r\n1,2\r\n--b--`;
  expect(await read('a.eml', mail)).toMatchObject({ text: expect.stringContaining('| 1 | 2 |'), warnings: [] });
});

it('warns of a scanned page that gives no text, and of a picture that cannot be read', async () => {
  const pages = [{ texts: [{ text: 'Cover.' }] }, { texts: [], picture: pictureOf('', 'jpeg') }];
  expect((await read('a.pdf', pdfOf(pages))).warnings).toEqual([expect.stringMatching(/could not read on page 2/)]);
  expect((await read('a.html', 'Chart: <img src="data:image/x-emf;base64,AQAAAA==">')).warnings).toEqual([
    expect.stringContaining('EMF'),
  ]);
});
