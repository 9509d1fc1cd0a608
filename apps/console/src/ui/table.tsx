import type { ReactNode } from 'react';

export interface Column<Row> {
  header: string;
  cell: (row: Row) => ReactNode;
  /** `main` takes the spare width. `number` and `actions` are aligned right. */
  kind?: 'main' | 'number' | 'actions';
  /** It is left out on a phone. */
  isMinor?: boolean;
}

/** A link or button of the class `row-link` stands for its whole row. */
export function Table<Row>({
  rows,
  columns,
  keyOf,
}: {
  rows: Row[];
  columns: Column<Row>[];
  keyOf: (row: Row, index: number) => string | number;
}): ReactNode {
  return (
    <div className="card table">
      <table>
        <thead>
          <tr>
            {columns.map(({ header, kind, isMinor }) => (
              <th key={header} data-kind={kind} data-minor={isMinor}>
                <span className={kind === 'actions' ? 'unseen' : undefined}>{header}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={keyOf(row, index)}>
              {columns.map(({ header, cell, kind, isMinor }) => (
                <td key={header} data-kind={kind} data-minor={isMinor}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
