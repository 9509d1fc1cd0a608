import { type BookType, CFB, utils, write } from '@e965/xlsx';
import { strFromU8, strToU8, unzipSync } from 'fflate';
import { docxOf, wordParagraph, zipOf } from '../../../../../test/support/documents';
import { read } from '../../../../../test/support/read-document';

const linesOf = async (...file: Parameters<typeof read>) => (await read(...file)).text.split(/\n+/);

describe('Word', () => {
  const level = (depth: number, format: string, text: string) =>
    `<w:lvl w:ilvl="${depth}"><w:start w:val="1"/><w:numFmt w:val="${format}"/><w:lvlText w:val="${text}"/></w:lvl>`;
  const item = (text: string, depth: number, list = 1) =>
    `<w:p><w:pPr><w:numPr><w:ilvl w:val="${depth}"/><w:numId w:val="${list}"/></w:numPr></w:pPr><w:r><w:t>${text}</w:t></w:r></w:p>`;
  const run = (text: string, format = '') =>
    `<w:r><w:rPr>${format}</w:rPr><w:t xml:space="preserve">${text}</w:t></w:r>`;
  const part = (root: string, body: string) =>
    strToU8(`<w:${root} xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">${body}</w:${root}>`);

  it('gives the numbers that Word shows', async () => {
    const numbering = `<w:abstractNum w:abstractNumId="0">${level(0, 'decimal', '%1.')}${level(1, 'decimal', '%1.%2')}${level(2, 'lowerLetter', '(%3)')}</w:abstractNum>
      <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
      <w:num w:numId="2"><w:abstractNumId w:val="0"/><w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride></w:num>`;
    const styles = '<w:style w:styleId="Clause"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>';
    const body = [
      item('Scope', 0),
      wordParagraph('Plain.'),
      wordParagraph('Payment', 'Clause'),
      item('Pay within 30 days', 1),
      item('by card', 2),
      item('Late', 1),
      item('Annex', 0, 2),
      item('More', 0, 2),
    ];
    const file = docxOf(body.join(''), {
      'word/numbering.xml': part('numbering', numbering),
      'word/styles.xml': part('styles', styles),
    });
    expect(await linesOf('a.docx', file)).toEqual([
      '1. Scope',
      'Plain.',
      '2. Payment',
      '2.1 Pay within 30 days',
      '(a) by card',
      '2.2 Late',
      '1. Annex',
      '2. More',
    ]);
  });

  it('gives every row the value of a cell that is merged down them', async () => {
    const rows = Array.from(
      { length: 120 },
      (_, at) =>
        `<w:tr><w:tc>${wordParagraph(`Town${at}`)}</w:tc><w:tc><w:tcPr><w:vMerge ${at ? '' : 'w:val="restart"'}/></w:tcPr>${wordParagraph(at ? '' : '480 EUR')}</w:tc></w:tr>`,
    );
    expect(await linesOf('a.docx', docxOf(`<w:tbl>${rows.join('')}</w:tbl>`))).toContain('| Town100 | 480 EUR |');
  });

  it('keeps raised type, fields and headers, and leaves out what is struck, deleted or hidden', async () => {
    const body = `<w:p>${run('R&amp;D &lt;1&gt; é 10')}${run('6', '<w:vertAlign w:val="superscript"/>')}${run(' old', '<w:dstrike/>')}${run(' secret', '<w:vanish/>')}
      <w:del><w:r><w:delText>gone</w:delText></w:r></w:del><w:ins>${run(' cycles')}</w:ins><w:fldSimple>${run(' in 2025')}</w:fldSimple><w:r><w:drawing><c:chart/></w:drawing></w:r></w:p>`;
    expect(
      await read('a.docx', docxOf(body, { 'word/header1.xml': part('hdr', wordParagraph('DRAFT')) })),
    ).toMatchObject({
      text: 'DRAFT\n\nR&D <1> é 10^6 cycles in 2025',
      warnings: ['A chart was left out.', expect.stringContaining('Struck-out')],
    });
  });
});

describe('a workbook', () => {
  function workbookOf(bookType: BookType) {
    const sheet = utils.aoa_to_sheet([
      ['Prices'],
      ['Part', 'From', 'Rate', 'Total', 'Code'],
      [
        'Seal',
        { t: 'n', v: 45688, z: 'yyyy\\-mm\\-dd' },
        { t: 'n', v: 0.125, z: '0.0%' },
        { t: 'n', v: 1234.5, f: '2469/2', z: '#,##0.00' },
        4006381333931,
      ],
      ['Ring'],
    ]);
    sheet['!merges'] = ['A1:E1', 'C3:C4'].map((range) => utils.decode_range(range));
    // A spreadsheet program stores each cell's text beside its value.
    for (const address of ['B3', 'C3', 'D3']) utils.format_cell(sheet[address]);
    const book = utils.book_new(sheet, 'Parts');
    utils.book_append_sheet(book, utils.aoa_to_sheet([['Margin', 9]]), 'Internal');
    book.Workbook = { Sheets: [{ Hidden: 0 }, { Hidden: 1 }] };
    return write(book, { type: 'buffer', bookType }) as Buffer;
  }

  it.each<BookType>(['xlsx', 'xls', 'ods'])('in %s reads as it is shown, and names its sheet', async (type) => {
    const { chunks, warnings } = await read(`a.${type}`, workbookOf(type));
    expect(chunks[0]).toMatchObject({ sheet: 'Parts', heading: 'Parts > Prices' });
    expect(chunks[0]!.text.split('\n').slice(-2)).toEqual([
      '| Seal | 2025-01-31 | 12.5% | 1,234.50 | 4006381333931 |',
      '| Ring |  | 12.5% |  |  |',
    ]);
    // The library that writes these files can hide a sheet only in the first.
    if (type === 'xlsx') expect([chunks.length, warnings]).toEqual([1, ['Hidden sheets were left out: Internal.']]);
  });

  it("shows a date in the reader's own format as no locale misreads it", async () => {
    const book = utils.book_new(
      utils.aoa_to_sheet([
        ['Part', 'From'],
        ['Seal', { t: 'n', v: 45689, z: 'm/d/yy' }],
      ]),
      'Parts',
    );
    expect(await linesOf('a.xlsx', write(book, { type: 'buffer' }) as Buffer)).toContain('| Seal | 2025-02-01 |');
  });

  it('leaves out a sheet that an OpenDocument style hides', async () => {
    const sheet = (name: string) =>
      `<table:table table:name="${name}" table:style-name="${name}"><table:table-row><table:table-cell office:value-type="string"><text:p>x</text:p></table:table-cell></table:table-row></table:table>`;
    const file = zipOf({
      'META-INF/manifest.xml': '<manifest:manifest/>',
      'styles.xml': '<office:document-styles/>',
      'content.xml': `<office:document-content><style:style style:name="Internal"><style:table-properties table:display="false"/></style:style><office:spreadsheet>${sheet('Parts')}${sheet('Internal')}</office:spreadsheet></office:document-content>`,
    });
    expect(await read('a.ods', file)).toMatchObject({
      text: 'Parts\n\nx',
      warnings: ['Hidden sheets were left out: Internal.'],
    });
  });

  it('warns of a formula that has no result', async () => {
    const book = utils.book_new(
      utils.aoa_to_sheet([
        ['Part', 'Total'],
        ['Seal', { t: 'n', f: '1+1' }],
      ]),
      'Parts',
    );
    expect(await read('a.xlsx', write(book, { type: 'buffer' }) as Buffer)).toMatchObject({
      text: expect.stringContaining('| Seal | =1+1 |'),
      warnings: [expect.stringContaining('no stored result')],
    });
  });

  const bytesOf = (rows: unknown[][], bookType: BookType, merges: string[] = []) => {
    const sheet = { ...utils.aoa_to_sheet(rows), '!merges': merges.map((range) => utils.decode_range(range)) };
    return write(utils.book_new(sheet, 'Parts'), { type: 'buffer', bookType }) as Buffer;
  };
  const FEES = [
    ['Town', 'Fee'],
    ['Bonn', 480],
    ['Kiel', 'NEW'],
  ];
  function edited(bookType: BookType, edits: Record<string, (xml: string) => string>) {
    const files = Object.entries(unzipSync(bytesOf(FEES, bookType))).map(([name, bytes]) => [name, strFromU8(bytes)]);
    const parts = Object.fromEntries(files) as Record<string, string>;
    for (const [name, edit] of Object.entries(edits)) parts[name] = edit(parts[name] ?? '');
    return zipOf(parts);
  }
  /** The record follows the last sheet, so that no offset moves. */
  function xlsWith(record: string) {
    const container = CFB.read(bytesOf(FEES, 'xls'), { type: 'buffer' });
    const stream = Buffer.from(CFB.find(container, '/Workbook').content);
    CFB.utils.cfb_add(container, '/Workbook', Buffer.concat([stream, Buffer.from(record, 'hex')]));
    return Buffer.from(CFB.write(container, { type: 'buffer' }));
  }
  const objectRecord = (type: string) => `5d001a0015001200${type}00${'00'.repeat(20)}`;

  it.each([
    ['a.xls', 'a picture', () => xlsWith(objectRecord('08')), 'pictures'],
    ['a.xls', 'a chart', () => xlsWith(objectRecord('05')), 'charts'],
    ['a.xls', 'a struck-out font', () => xlsWith(`31001200c8000800${'00'.repeat(10)}01004100`), 'Struck-out'],
    [
      'a.xlsx',
      'a text box',
      () => edited('xlsx', { 'xl/drawings/drawing1.xml': () => '<a:t>Net</a:t>' }),
      'text boxes',
    ],
    [
      'a.ods',
      'a shape',
      () =>
        edited('ods', {
          'content.xml': (xml) =>
            xml.replace('<table:table-row', '<table:shapes><draw:custom-shape></draw:custom-shape></table:shapes>$&'),
        }),
      'text boxes',
    ],
  ])('%s warns of %s', async (id, _what, file, warning) => {
    expect(await read(id, file())).toMatchObject({
      text: expect.stringContaining('| Bonn | 480 |'),
      warnings: [expect.stringContaining(warning)],
    });
  });

  it("does not take a filter's button or an empty drawing for a picture", async () => {
    const files = [
      read('a.xls', xlsWith(objectRecord('14'))),
      read('a.xlsx', edited('xlsx', { 'xl/drawings/drawing1.xml': () => '<xdr:wsDr/>' })),
    ];
    expect((await Promise.all(files)).map(({ warnings }) => warnings ?? [])).toEqual([[], []]);
  });

  it("leaves out what a cell's own font strikes out", async () => {
    const runs = '<r><t>100</t></r><r><rPr><sz val="11"/></rPr><t> 120</t></r>';
    const file = edited('xlsx', {
      'xl/styles.xml': (xml) =>
        xml.replace('</fonts>', '<font><strike/></font>$&').replace('</cellXfs>', '<xf numFmtId="0" fontId="1"/>$&'),
      'xl/worksheets/sheet1.xml': (xml) =>
        xml
          .replace('<c r="B2"', '$& s="1"')
          .replace(/<c r="B3".*?<\/c>/, `<c r="B3" s="1" t="inlineStr"><is>${runs}</is></c>`),
    });
    expect(await read('a.xlsx', file)).toMatchObject({
      text: expect.stringContaining('| Bonn |  |\n| Kiel | 120 |'),
      warnings: [expect.stringContaining('Struck-out text was left out')],
    });
  });

  it.each(['inlineStr', 's'])(
    "reads a cell's symbol fonts, and a < beside raised type, from a string of type %s",
    async (type) => {
      const run = (text: string, font: string) => `<r><rPr>${font}</rPr><t>${text}</t></r>`;
      const runs = `<r><t>&lt;LOD_x000D_ 5 </t></r>${run('m', '<rFont val="Symbol"/>')}${run('g/m', '<strike val="0"/>')}${run('3', '<vertAlign val="superscript"/>')}`;
      const file = edited('xlsx', {
        '[Content_Types].xml': (xml) =>
          xml.replace(
            '</Types>',
            '<Override PartName="/xl/sharedStrings.xml" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"/>$&',
          ),
        'xl/sharedStrings.xml': () => `<sst><si>${runs}</si></sst>`,
        'xl/styles.xml': (xml) =>
          xml
            .replace('</fonts>', '<font><name val="Wingdings"/></font>$&')
            .replace('</cellXfs>', '<xf numFmtId="0" fontId="1"/><xf numFmtId="200" fontId="1"/>$&')
            .replace('</numFmts>', '<numFmt numFmtId="200" formatCode="&quot;ü&quot;;;"/>$&'),
        'xl/worksheets/sheet1.xml': (xml) =>
          xml
            .replace(/<c r="A2".*?<\/c>/, '<c r="A2" s="1"><v>123456789012345</v></c>')
            .replace(/<c r="A3".*?<\/c>/, '<c r="A3" s="2"><v>1</v></c>')
            .replace(/<c r="B2".*?<\/c>/, '<c r="B2" s="1" t="str"><v>ü</v></c>')
            .replace(
              /<c r="B3".*?<\/c>/,
              `<c r="B3" t="${type}">${type === 's' ? '<v>0</v>' : `<is>${runs}</is>`}</c>`,
            ),
      });
      expect((await read('a.xlsx', file)).text).toContain('| 123456789012345 | ✓ |\n| ✓ | <LOD 5 μg/m^3 |');
    },
  );

  it('repeats a merged cell beside the values below it, and keeps every digit of a long number', async () => {
    const rows = [['Zone', 'Town', 'Sales'], ['North'], [undefined, 'Bonn', 123456789012.5]];
    expect(await linesOf('a.xlsx', bytesOf(rows, 'xlsx', ['A2:A3']))).toContain('| North | Bonn | 123456789012.5 |');
  });

  it.each([[['Part', '', 'Price']], [['Part', 'Note', 'Note']]])(
    'keeps the row of words under %j out of the header',
    async (header) => {
      const lines = await linesOf(
        'a.xlsx',
        bytesOf([header, ['Seal', 'rubber', 'low'], ['Pump', 'steel', 'high']], 'xlsx'),
      );
      expect(lines.slice(2, 4)).toEqual(['| --- | --- | --- |', '| Seal | rubber | low |']);
    },
  );

  it('may be a web page under the name .xls', async () => {
    expect(await linesOf('a.xls', '<table><tr><td>Code<td>N<tr><td>007<td>1</table>')).toContain('| 007 | 1 |');
  });
});

it('reads slides in the order they are shown, with their own notes and merged cells', async () => {
  const links = (...targets: [string, string][]) =>
    `<Relationships>${targets.map(([type, target], at) => `<Relationship Id="r${at}" Type="x/${type}" Target="${target}"/>`).join('')}</Relationships>`;
  const text = (words: string, properties = '') =>
    `<a:p><a:pPr>${properties}</a:pPr><a:r><a:t>${words}</a:t></a:r></a:p>`;
  const shape = (body: string, type = 'body') =>
    `<p:sp><p:nvSpPr><p:nvPr><p:ph type="${type}"/></p:nvPr></p:nvSpPr><p:txBody>${body}</p:txBody></p:sp>`;
  const slide = (shapes: string, root = 'p:sld', more = '') =>
    `<${root} ${more}><p:cSld><p:spTree>${shapes}</p:spTree></p:cSld></${root}>`;
  const row = (name: string, value: string, merge: string) =>
    `<a:tr><a:tc><a:txBody>${text(name)}</a:txBody></a:tc><a:tc ${merge}><a:txBody>${text(value)}</a:txBody></a:tc></a:tr>`;
  const numbered = '<a:buAutoNum type="alphaLcParenR"/>';
  const file = zipOf({
    'ppt/presentation.xml':
      '<p:presentation><p:sldIdLst><p:sldId r:id="r2"/><p:sldId r:id="r1"/><p:sldId r:id="r0"/></p:sldIdLst></p:presentation>',
    'ppt/_rels/presentation.xml.rels': links(
      ['slide', 'slides/slide1.xml'],
      ['slide', 'slides/slide2.xml'],
      ['slide', '/ppt/slides/slide3.xml'],
    ),
    'ppt/slides/slide1.xml': slide(
      `<p:graphicFrame><a:graphic><a:graphicData><a:tbl>${row('Town', 'Fee', '')}${row('A', '480', 'rowSpan="2"')}${row('B', '', 'vMerge="1"')}</a:tbl></a:graphicData></a:graphic></p:graphicFrame>`,
    ),
    'ppt/slides/slide2.xml': slide(shape(text('Old')), 'p:sld', 'show="0"'),
    'ppt/slides/slide3.xml': slide(
      shape(text('One', numbered) + text('Two', numbered)) + shape(text('Plan'), 'title') + shape(text('1'), 'sldNum'),
    ),
    'ppt/slides/_rels/slide3.xml.rels': links(['notesSlide', '../notesSlides/notesSlide1.xml']),
    'ppt/notesSlides/notesSlide1.xml': slide(shape(text('Go slowly.')), 'p:notes'),
  });
  expect(await read('a.pptx', file)).toMatchObject({
    title: 'Plan',
    chunks: [
      { slide: 1, heading: 'Plan', text: 'Plan\n\na) One\n\nb) Two\n\nNotes:\n\nGo slowly.' },
      { slide: 3, heading: '', text: expect.stringContaining('| B | 480 |') },
    ],
    warnings: ['Hidden slides were left out: 2.'],
  });
});

it("keeps an OpenDocument text's numbers, header rows and fields, but not its deletions", async () => {
  const item = (text: string, more = '') => `<text:list-item><text:p>${text}</text:p>${more}</text:list-item>`;
  const cell = (text: string, more = '') => `<table:table-cell ${more}><text:p>${text}</text:p></table:table-cell>`;
  const content = `<office:document-content><office:automatic-styles>
    <style:style style:name="Up"><style:text-properties style:text-position="33% 58%"/></style:style>
    <text:list-style style:name="L"><text:list-level-style-number text:level="1" style:num-format="1" style:num-suffix="."/>
      <text:list-level-style-number text:level="2" style:num-format="1" text:display-levels="2"/></text:list-style>
    </office:automatic-styles><office:body><office:text>
    <text:tracked-changes><text:deletion><text:p>Gone</text:p></text:deletion></text:tracked-changes>
    <text:list text:style-name="L">${item('Scope')}</text:list>
    <text:p>10<text:span text:style-name="Up">6</text:span> by <text:date>2025-01-31</text:date></text:p>
    <text:list text:style-name="L" text:continue-numbering="true">${item('Payment', `<text:list>${item('Pay')}</text:list>`)}</text:list>
    <table:table><table:table-header-rows><table:table-row>${cell('Fee')}${cell('Town')}</table:table-row></table:table-header-rows>
      <table:table-row>${cell('480', 'table:number-rows-spanned="2"')}${cell('A')}</table:table-row>
      <table:table-row><table:covered-table-cell/>${cell('B')}</table:table-row></table:table>
    </office:text></office:body></office:document-content>`;
  expect(
    await linesOf(
      'a.odt',
      zipOf({ 'content.xml': content, 'styles.xml': '<style:header><text:p>DRAFT</text:p></style:header>' }),
    ),
  ).toEqual([
    'DRAFT',
    '1. Scope',
    '10^6 by 2025-01-31',
    '2. Payment',
    '2.1 Pay',
    '| Fee | Town |',
    '| --- | --- |',
    '| 480 | A |',
    '| 480 | B |',
  ]);
});

it("keeps an RTF file's encodings, numbers, links and merged cells, under the name .doc too", async () => {
  const file = String.raw`{\rtf1\ansi\ansicpg1252{\fonttbl{\f0\fcharset0 Arial;}{\f1\fcharset134 SimSun;}}{\*\generator x;}
{\listtext 2.1\tab}\f0 Caf\'e9 {\f1 \'cd\'cb\'bf\'ee} \u8364?5, 10{\super 6}{\deleted  gone}\par
{\field{\*\fldinst HYPERLINK "https://hr.example/leave"}{\fldrslt the form}}\par
\trowd\cellx1\cellx2\cellx3\intbl Fee\cell Note\cell Town\cell\row
\trowd\clvmgf\cellx1\cellx2\cellx3\intbl 480\cell\cell A\cell\row
\trowd\clvmrg\cellx1\cellx2\cellx3\intbl\cell\cell B\cell\row\pard End\par}`;
  for (const id of ['a.rtf', 'a.doc'])
    expect(await linesOf(id, file)).toEqual([
      '2.1 Café 退款 €5, 10^6',
      'the form (https://hr.example/leave)',
      '| Fee | Note | Town |',
      '| --- | --- | --- |',
      '| 480 |  | A |',
      '| 480 |  | B |',
      'End',
    ]);
});

it('reads text in a symbol font as it is shown', async () => {
  const word = (text: string, font = 'Arial') =>
    `<w:r><w:rPr><w:rFonts w:ascii="${font}"/></w:rPr><w:t>${text}</w:t></w:r>`;
  const slide = (text: string, font = '') => `<a:r><a:rPr>${font}</a:rPr><a:t>${text}</a:t></a:r>`;
  const span = (text: string, font: string) => `<text:span text:style-name="${font}">${text}</text:span>`;
  const style = (font: string) =>
    `<style:style style:name="${font}"><style:text-properties style:font-name="${font}"/></style:style>`;
  const files = {
    docx: docxOf(
      `<w:p>${word('\uf0b3', 'Symbol')}${word('5')}${word('m', 'Symbol')}${word('g')}${word('ü', 'Wingdings')}</w:p>`,
    ),
    pptx: zipOf({
      'ppt/presentation.xml': '<p:presentation><p:sldIdLst><p:sldId r:id="r"/></p:sldIdLst></p:presentation>',
      'ppt/_rels/presentation.xml.rels':
        '<Relationships><Relationship Id="r" Type="x/slide" Target="s.xml"/></Relationships>',
      'ppt/s.xml': `<p:sld><p:cSld><p:spTree><p:sp><p:txBody><a:p>${slide('\uf0b35', '<a:sym typeface="Symbol"/>')}
        ${slide('m', '<a:latin typeface="Symbol"/>')}${slide('g\uf0fc', '<a:sym typeface="Wingdings"/>')}</a:p></p:txBody></p:sp></p:spTree></p:cSld></p:sld>`,
    }),
    odt: zipOf({
      'content.xml': `<office:document-content><style:font-face style:name="Symbol1" svg:font-family="'Symbol'"/>
        ${style('Symbol')}${style('Symbol1')}${style('Wingdings')}<office:body><office:text>
        <text:p>${span('\uf0b3', 'Symbol')}5${span('m', 'Symbol1')}g${span('ü', 'Wingdings')}</text:p></office:text></office:body></office:document-content>`,
    }),
    rtf: String.raw`{\rtf1\ansi\ansicpg1251\deff0{\fonttbl{\f0 Arial;}{\f1\fcharset2{\*\panose 05}Symbol;}{\f2\fcharset2 Wingdings;}}
{\field{\*\fldinst SYMBOL 179 \\f "Symbol" \\s 12}{\fldrslt\f1 \'b3}}5\f1 m\plain g{\f2 \'fc}\par}`,
  };
  for (const [type, file] of Object.entries(files))
    expect([type, await linesOf(`a.${type}`, file)]).toEqual([type, ['≥5μg✓']]);
});

it('applies a symbol font of an RTF file once, and only to its own text', async () => {
  const file = String.raw`{\rtf1\deff0{\fonttbl{\f0 Arial;}{\f1 Symbol;}{\f2 Wingdings;}}
{\f1 2{\field{\*\fldinst SYMBOL 180 \\f "Symbol"}{\fldrslt}}3}{\f2 \'fc{\footnote\plain Checked}}\par}`;
  expect(await linesOf('a.rtf', file)).toEqual(['2×3✓ (Checked)']);
});

it("reads a book's chapters in the order of its spine, and names one that is missing", async () => {
  const file = zipOf({
    'META-INF/container.xml': '<container><rootfile full-path="b/p.opf"/></container>',
    'b/p.opf':
      '<package><item id="a" href="one%20two.xhtml"/><item id="b" href="0.xhtml"/><item id="c" href="lost.xhtml"/><itemref idref="a"/><itemref idref="c"/><itemref idref="b"/></package>',
    'b/0.xhtml': '<html><body><p>Last&nbsp;one</p></body></html>',
    'b/one two.xhtml': '<html><head><title/></head><body><p><a href="0.xhtml">First</a></p></body></html>',
  });
  expect(await read('a.epub', file)).toMatchObject({
    text: 'First\n\nLast one',
    warnings: [expect.stringContaining('b/lost.xhtml')],
  });
});
