import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { read } from '../../../../test/support/read-document';
import { describeWithSharedData, SHARED_DATA } from '../../../../test/support/shared-data';

const open = (name: string, type = '') => read(name, readFileSync(join(SHARED_DATA, 'more-documents', name)), { type });

const SHEET_ROWS = ['| Alpha | Beta | Gamma | Delta |', '| 89 | 82 | 100 | 12 |', '| ColA | ColB | ColC | ColD |'];
const FAVOURITES = ['These are a few of my favorite things:', 'Hockey\n\nAnalysis', 'DOYLESTOWN, PA 18901'];

/** Model-labelled, from each file's own source or its rendered page. Each text must come after the one before. */
const EXPECTED: Record<string, string[]> = {
  'ocr_test_rotated_90.pdf': [
    'Docling bundles PDF document conversion to JSON and Markdown in an easy self contained package',
  ],
  'right_to_left_01.pdf': [
    'تحسين الإنتاجية وحل المشكلات من خلال البرمجة بلغة R و Python',
    'بشكل كبير في تحسين نتائج العمل.',
    'يمكن استخدام مكتبة pandas في Python لإدارة البيانات بكفاءة',
  ],
  '2305.03393v1-pg9.pdf': [
    '| # enc-layers | # dec-layers | Language | TEDs simple | TEDs complex | TEDs all | mAP (0.75) | Inference time (secs) |',
    '| 6 | 6 | HTML | 0.969 | 0.927 | 0.955 | 0.857 | 5.39 |',
    '| 4 | 2 | OTSL | 0.952 | 0.92 | 0.942 | 0.857 | 1.22 |',
  ],
  'REPAIR-2022-INV-001_multipage.pdf': [
    '| Claim # | SF-1008 | Make | Jeep |',
    'Estimate Totals\n\n|  |  | Hours | Rate | Cost |\n| --- |',
    '| Body Labor |  | 2 | 150 | 300 |',
    '|  | Paint Supplies |  |  | 60 |',
    '| Claim # | 999 | Make | Batman |',
  ],
  'korean-text-with-tables.pdf': [
    '| 온라인쇼핑몰 | 삼성카드 쇼핑, G마켓, 옥션, 11번가, 인터파크, 쿠팡, 티몬, 위메프 |',
    '아티제, 폴 바셋 |\n| 제과점 | 파리바게뜨, 뚜레쥬르 |\n| 편의점 |',
  ],
  '../documents/japanese-tables.pdf': [
    '| 持分法の適用範囲の変動 |  |  | 85 |  | 85 |',
    '| 当期変動額合計 | ― | ― | 829 | △0 | 829 |\n| 当期末残高 |',
  ],
  'docx_list_resumed_numbering.docx': ['2. Second ordered item', '- bullet two', '3. Third ordered item'],
  'docx_checkboxes.docx': ['☒ Orange juice', '☐ Tea', '☒ Implementation', '☐ Documentation'],
  'equations.docx': ['A=πr^2 is the area formula', 'E=mc^2 and F=ma', '(x+a)^n=∑_(k=0)^n (n choose k)x^k a^(n-k)'],
  'word_tables.docx': [
    '| Cell 1.0 | Merged Cell 1.1 1.2 | Merged Cell 1.1 1.2 | Cell 1.3 |',
    '| Cell 2.0 | Merged Cell 1.1 2.1 | Cell 2.2 |',
    '| Header 0.0 | Header 0.1 |\n| --- | --- |\n|  | Cell 1.1 |',
  ],
  'docx-tables.docx': ['| a | >b< | c |', '| d | [e, f; g&t, h] | i |', '| j | k | l |', '| e | e | d |'],
  'example-steelJIS-datasheet.html': [
    '| C | Si | Mn | P | S | Cr | Mo |',
    '| 0.39 - 0.46 | 0.2 - 0.35 | 0.65 - 1.1 | max 0.025 | max 0.025 | 0.75 - 1.2 | 0.15 - 0.25 |',
    'N/mm^2',
  ],
  'fake-text-utf-16.txt': ['This is a test document to use for unit tests.', 'I love fuzzy blankets'],
  'stanley-cups-utf-16.csv': [
    'Stanley Cups\n\n| Team | Location | Stanley Cups |\n| --- |',
    '| Maple Leafs | TOR | 13 |',
  ],
  'test.xlsx': SHEET_ROWS,
  'test.xls': SHEET_ROWS,
  '2023-half-year-analyses-by-segment.xlsx': [
    'January–June 2023\n\n|  | Sales^(a) |',
    '| Zone NA | 12,553 | 2,713 | 2,632 | (81) | (29) | (44) | (337) |',
    'January–June 2022\n\n|  | Sales^(a) |',
  ],
  'test.pptx': [
    'AutoGen is an open-source framework',
    '| 7 | 8 | 9 | 1b92870d-e3b5-4e65-8153-919f4ff45592 | 11 | 12 |',
    '| 2003 | 2003 |',
    'This is a nested shape with content in 2 shapes',
  ],
  'test.epub': ['Chapter 1: Test Content', '- A bullet point', 'This is a blockquote for testing.'],
  'test.json': ['key2: 1234', 'key3: list_value1, list_value2'],
  'simple.doc': FAVOURITES,
  'simple.odt': FAVOURITES,
  'fake-doc.rtf': ['My First Heading', '| Column 1 | Column 2 |', '| Row 2, Cell 1 | Row 2, Cell 2 |'],
  'fake-email.eml': ['Date: Fri, 16 Dec 2022 17:04:16 -0500', 'Subject: Test Email', '- Violets are blue'],
};

describeWithSharedData('public files', () => {
  it.each(Object.entries(EXPECTED))('%s reads as it is shown', async (name, expected) => {
    let { text } = await open(name);
    for (const part of expected) {
      expect(text).toContain(part);
      text = text.slice(text.indexOf(part) + part.length);
    }
  });

  it("reads an old Word file's optional and non-breaking hyphens", async () => {
    const bytes = readFileSync(join(SHARED_DATA, 'more-documents', 'simple.doc'));
    bytes.write('best\x1elo\x1fved', bytes.indexOf('my favorite', 0, 'utf16le'), 'utf16le');
    expect((await read('a.doc', bytes)).text).toContain('a few of best-loved things');
  });

  it('takes no sideways stamp for a heading', async () => {
    const { chunks, text } = await open('multi-column-2p.pdf');
    expect(text).toContain('arXiv:2004.04906v3');
    expect(chunks.find(({ page }) => page === 2)!.heading).toBe(
      'Dense Passage Retrieval for Open-Domain Question Answering > 1 Introduction',
    );
  });

  it('refuses Shift JIS with advice, and reads it once it is named', async () => {
    await expect(open('test_mskanji.csv')).rejects.toThrow(/Content-Type.*--charset.*console/);
    expect((await open('test_mskanji.csv', 'text/plain; charset=shift_jis')).text).toContain(
      '| 佐藤太郎 | 30 | 東京 |',
    );
  });
});
